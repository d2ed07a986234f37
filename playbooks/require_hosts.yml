---
# A play on an empty group is skipped, and the run would end green. --limit can leave out localhost.
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require GPU nodes
      ansible.builtin.assert:
        that: (groups.gpu_nodes | default([]) + __gpu_other_hosts | default([])) | intersect(ansible_play_hosts_all) | length > 0
        fail_msg: >-
          The group gpu_nodes is empty, or --limit leaves none of it. Name your GPU hosts in it, and pass -i.
          validate.yml and job_test.yml also run with no inventory, given -e gpu_kubeconfig=FILE.
        quiet: true
      run_once: true
      when: not __gpu_kubeconfig_is_enough | default(false)

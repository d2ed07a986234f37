---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Require hosts
      ansible.builtin.assert:
        that: groups.all | length > 0
        fail_msg: The inventory has no host. Pass a file with -i, or a list with a comma at its end, as in -i gpu01,gpu02,
        quiet: true
      run_once: true

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: discover
    __gpu_hosts: &hosts "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'all' }}"

- name: Discover
  hosts: *hosts
  gather_facts: false
  strategy: linear
  tasks:
    - name: Show what the hosts have
      gpufleet.cluster.run_step:
        step: discover
      run_once: true
      register: gpu_discover_result

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: discover

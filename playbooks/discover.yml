---
- name: Check the inventory
  hosts: all:localhost
  gather_facts: false
  tasks:
    - name: Require hosts
      gpufleet.cluster.gpu_stop:
        msg: The inventory has no host. Pass a file with -i, or a list with a comma at its end, as in -i gpu01,gpu02,
      run_once: true
      when: groups.all | length == 0

- name: Discover
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'all' }}"
  become: true
  gather_facts: false
  tasks:
    - name: Read the host's facts
      gpufleet.cluster.gpu_survey:
        tolerate_failure: true
        brief: true
      register: __gpu_survey

    - name: Find the cluster
      ansible.builtin.import_tasks: ../roles/_common/tasks/kubeconfig.yml
      vars:
        __gpu_may_lack_cluster: true

    - name: Show what the hosts have
      gpufleet.cluster.gpu_discover:
      run_once: true
      register: gpu_discover_result

    - name: Fail the hosts that could not be read
      gpufleet.cluster.gpu_stop:
        msg: "{{ __gpu_survey.survey.reason }}"
        is_shown: true
      when: __gpu_survey.survey.kind == 'unreachable'

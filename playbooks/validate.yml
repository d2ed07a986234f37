---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  vars:
    # An inventory whose gpu_nodes is empty by mistake must not pass for a wish to do without SSH.
    __gpu_kubeconfig_is_enough: >-
      {{ not groups.gpu_nodes | default([]) and 'localhost' in ansible_play_hosts_all
         and (not gpu_validate_ssh | default(none) | gpufleet.cluster.gpu_switch('gpu_validate_ssh', true)
              or ansible_play_hosts_all == ['localhost'] and (gpu_kubeconfig is defined or gpu_kube_context is defined)) }}

# The role gpu_validate does the same. A role would cost each host of a large fleet several more tasks.
- name: Validate
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else '!all' }}"
  become: true
  gather_facts: false
  tasks:
    - name: Read the node's intent and facts
      gpufleet.cluster.gpu_survey:
        if_validated_over_ssh: true
        tolerate_failure: true
        brief: true
      register: __gpu_survey

    - name: Find the cluster
      ansible.builtin.import_tasks: ../roles/_common/tasks/kubeconfig.yml
      when: __gpu_survey.survey.kind != 'without-ssh'

    - name: Compare
      ansible.builtin.import_tasks: ../roles/gpu_validate/tasks/compare.yml

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml

- name: Validate every GPU node that the cluster shows, without SSH
  hosts: "{{ '!all' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  vars:
    # Nothing was just changed, so only a smoke test is worth a long wait.
    gpu_validate_timeout: >-
      {{ 300 if gpu_validate_smoke_test | default(none) | gpufleet.cluster.gpu_switch('gpu_validate_smoke_test') else 10 }}
  tasks:
    - name: Read the variables
      gpufleet.cluster.gpu_intent:
        every_gpu_node: true

    - name: Compare
      ansible.builtin.import_tasks: ../roles/gpu_validate/tasks/compare.yml

    - name: Fail if a node has an error
      gpufleet.cluster.gpu_stop:
        msg: "{{ gpu_validate_result.errors | length }} of {{ gpu_validate_result.nodes | length }} GPU nodes have an error."
      when: gpu_validate_result.errors | length > 0

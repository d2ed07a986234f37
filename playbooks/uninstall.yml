---
- name: Find the workers without GPUs that are to leave
  hosts: all:!gpu_nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Line them up
      ansible.builtin.group_by:
        key: gpufleet_leaving
      changed_when: false
      when: gpu_uninstall_leave_cluster | default(none) | gpufleet.cluster.gpu_switch('gpu_uninstall_leave_cluster')

- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  vars:
    __gpu_other_hosts: "{{ groups.gpufleet_leaving | default([]) }}"

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: uninstall
    __gpu_hosts: &nodes "gpu_nodes{{ ':gpufleet_leaving' if groups.gpufleet_leaving is defined else '' }}"

- name: Plan, and change the nodes
  ansible.builtin.import_playbook: change.yml

- name: Remove what no node uses
  hosts: "{{ query('gpufleet.cluster.run', 'removing') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Remove the releases
      gpufleet.cluster.run_step:
        step: remove-releases
      run_once: true

- name: Clean the hosts
  hosts: "{{ query('gpufleet.cluster.run', 'cleaning') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Undo the host's changes
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: uninstall_host

- name: Conclude
  hosts: *nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Remove the remaining objects
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: uninstall

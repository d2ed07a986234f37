---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: maintain

- name: Plan, and change the nodes
  ansible.builtin.import_playbook: change.yml

- name: Conclude
  hosts: gpu_nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Account for every host
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: maintain

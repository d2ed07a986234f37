---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: burn_in

- name: Plan, and change the nodes
  ansible.builtin.import_playbook: change.yml

- name: Judge the cards
  hosts: gpu_nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Compare each card with its peers
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_burn_in_result

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: burn_in

---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: repair

- name: Look for sick cards
  hosts: "{{ query('gpufleet.cluster.run', 'planning') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Judge the nodes
      gpufleet.cluster.run_step:
        step: look
      run_once: true

- name: Fence
  hosts: "{{ query('gpufleet.cluster.run', 'suspects') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Read the node again, and put its fence up or lift it
      gpufleet.cluster.run_step:
        step: fence

- name: Plan, and change the nodes
  ansible.builtin.import_playbook: change.yml

- name: Conclude
  hosts: gpu_nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Validate the nodes
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_repair_result

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: repair

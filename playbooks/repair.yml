---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  tags: always

- name: Read the nodes
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tags: always
  tasks:
    - name: Survey
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: survey
      vars:
        __gpu_wanted_parts: []
        __gpu_tolerates_failure: true

# Ansible cannot loop over plays. A node needs at most a restart of its plugin, a reset, a reboot and a burn-in.
- name: Try the first remedy
  ansible.builtin.import_playbook: repair_round.yml

- name: Try the second remedy
  ansible.builtin.import_playbook: repair_round.yml

- name: Try the third remedy
  ansible.builtin.import_playbook: repair_round.yml

- name: Try the fourth remedy
  ansible.builtin.import_playbook: repair_round.yml

- name: Judge the last remedy
  ansible.builtin.import_playbook: repair_round.yml

- name: Give the verdict
  hosts: gpu_nodes
  gather_facts: false
  tags: always
  tasks:
    - name: Fail the nodes that have an error
      gpufleet.cluster.gpu_stop:
        msg: "{{ gpu_repair_result.errors[inventory_hostname] }}"
      when: inventory_hostname in gpu_repair_result.errors

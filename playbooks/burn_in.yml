---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  tags: always

- name: Test the idle nodes
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tags: always
  tasks:
    - name: Plan the burn-in, and test the hosts that are idle
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_validate
        tasks_from: burn_in

- name: Test the busy nodes that have consent
  ansible.builtin.import_playbook: roll.yml

- name: Judge the cards
  hosts: gpu_nodes
  gather_facts: false
  tags: always
  tasks:
    - name: Compare each card with its peers
      gpufleet.cluster.gpu_burn_in:
        state: judged
      run_once: true
      register: gpu_burn_in_result

    - name: Fail the hosts that have an error
      gpufleet.cluster.gpu_stop:
        msg: "{{ gpu_burn_in_result.errors[inventory_hostname] }}"
      when: inventory_hostname in gpu_burn_in_result.errors | default({})

    - name: Fail if every host was busy
      gpufleet.cluster.gpu_stop:
        msg: No host was measured, as all are busy. Run again when one is idle, or set gpu_allow_disruption.
      run_once: true
      when: gpu_burn_in_result is not skipped and not gpu_burn_in_result.passed and not gpu_burn_in_result.errors

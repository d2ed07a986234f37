---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  tags: always

- name: Plan the maintenance
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tags: always
  vars:
    __gpu_maintenance_kind: "{{ gpu_maintenance | default('') | string | trim | lower }}"
  tasks:
    - name: Survey
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: survey
      vars:
        # A node that comes back may have new cards, so it is brought in line with the inventory.
        __gpu_wanted_parts: "{{ __gpu_all_parts if __gpu_maintenance_kind == 'in' else [] }}"
        __gpu_probes: true
        __gpu_tolerates_failure: true

    - name: Ask what a patch would upgrade
      gpufleet.cluster.package_upgrade:
        state: previewed
      register: __gpu_upgrade
      when: __gpu_maintenance_kind == 'patch' and __gpu_survey.survey.kind == 'surveyed'

    - name: Work out each host's maintenance
      gpufleet.cluster.gpu_maintain:
      run_once: true
      register: __gpu_maintenance

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: plan_extra_work
      vars:
        __gpu_extra_work: "{{ __gpu_maintenance.work }}"

- name: Roll
  ansible.builtin.import_playbook: roll.yml

- name: Account for the hosts that were not done
  hosts: gpu_nodes
  gather_facts: false
  tags: always
  tasks:
    - name: Fail them
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: fail_undone

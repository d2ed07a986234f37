---
# A part of repair.yml: judge the nodes, and give each sick one its next remedy.
- name: Judge the nodes, and plan their remedies
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tags: always
  tasks:
    - name: Stop if the last round changed nothing
      ansible.builtin.meta: end_play
      when: __gpu_plan is defined and (__gpu_plan.rolling | length == 0 or ansible_check_mode)

    - name: Fence the sick nodes, and lift the fences of those that pass
      gpufleet.cluster.gpu_repair:
        state: judged
      run_once: true
      register: gpu_repair_result

    - name: Stop if too much of the fleet looks sick
      gpufleet.cluster.gpu_stop:
        msg: "{{ gpu_repair_result.stop }}"
      run_once: true
      when: gpu_repair_result.stop is not none

    - name: Plan the remedies
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: plan_extra_work
      vars:
        __gpu_extra_work: "{{ gpu_repair_result.work }}"
        __gpu_finishes_rolls: false # this runs unattended, and a roll that stopped needs a person

- name: Roll
  ansible.builtin.import_playbook: roll.yml
  when: not ansible_check_mode # a preview has only the first round's plan, and would roll it in every round

---
# A play's hosts cannot come from a registered variable without the name of a host that has it.
- name: Hand the plan to the roll
  ansible.builtin.add_host:
    name: "{{ inventory_hostname }}"
    groups: gpufleet_planned
  changed_when: false

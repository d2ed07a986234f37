---
- name: Run gpu_roll_after
  ansible.builtin.include_tasks: "{{ __gpu_node_host.hooks.after }}"
  when: __gpu_node_host.hooks.after is not none

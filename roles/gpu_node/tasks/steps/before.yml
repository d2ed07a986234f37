---
- name: Run gpu_roll_before
  ansible.builtin.include_tasks: "{{ __gpu_node_host.hooks.before }}"

---
- name: Run gpu_roll_before
  ansible.builtin.include_tasks:
    file: "{{ __gpu_node_host.hooks.before }}"
    apply:
      vars:
        __gpu_in_hook: true

---
- name: Run gpu_roll_after
  ansible.builtin.include_tasks:
    file: "{{ __gpu_node_host.hooks.after }}"
    apply:
      vars:
        __gpu_in_hook: true
  when: __gpu_node_host.hooks.after is not none

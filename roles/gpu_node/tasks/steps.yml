---
# The plan has put the steps in order. Some of them decide which come next.
- name: Take the next steps
  ansible.builtin.include_tasks: steps/{{ __gpu_node_step.file }}.yml
  loop: "{{ __gpu_node_steps }}"
  loop_control:
    loop_var: __gpu_node_step
    label: "{{ __gpu_node_step.id }}"

- name: Go on
  ansible.builtin.include_tasks: steps.yml
  when: __gpu_node_steps | length > 0

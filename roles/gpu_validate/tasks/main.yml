---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_tolerates_failure: true
  when: __gpu_validate_uses_ssh

- name: Read the node's intent alone
  gpufleet.cluster.gpu_intent:
    every_gpu_node: "{{ __gpu_validate_every_node | default(false) }}"
  register: __gpu_validate_intent
  when: not __gpu_validate_uses_ssh

- name: Compare
  ansible.builtin.import_tasks: compare.yml

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml

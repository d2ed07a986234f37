---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_goal: validate

- name: Compare each node with what it must offer
  gpufleet.cluster.run_step:
    step: conclude
  run_once: true
  register: gpu_validate_result

- name: Give the verdict
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: verdict

---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_goal: exporter-role

- name: Install the exporter's release
  gpufleet.cluster.run_step:
    step: conclude
  run_once: true

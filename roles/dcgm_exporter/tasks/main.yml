---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_wanted_parts: []

- name: Install the exporter's release
  gpufleet.cluster.gpu_plugin:
    state: exporter
  run_once: true

---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_wanted_parts: []

- name: Prepare the exporter's release
  gpufleet.cluster.gpu_plugin:
    state: exporter
  run_once: true
  register: __dcgm_exporter_prepared

- name: Install the release
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: helm
  vars:
    __gpu_helm_work: "{{ __dcgm_exporter_prepared }}"

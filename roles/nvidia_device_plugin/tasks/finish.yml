---
- name: Remove the configs that no node uses
  gpufleet.cluster.gpu_plugin:
    state: tidied
  run_once: true
  register: __nvidia_device_plugin_tidied

- name: Remove the releases that no node uses
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: helm
  vars:
    __gpu_helm_work: "{{ __nvidia_device_plugin_tidied }}"

- name: Let jobs on the nodes that passed, and end the run's claim
  gpufleet.cluster.gpu_plugin:
    state: finished
    passed: "{{ gpu_validate_result.passed | default([]) }}"
  run_once: true

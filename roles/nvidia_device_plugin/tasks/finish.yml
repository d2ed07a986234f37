---
- name: Remove the configs and releases that no node uses
  gpufleet.cluster.gpu_plugin:
    state: tidied
  run_once: true

- name: Let jobs on the nodes that passed, and end the run's claim
  gpufleet.cluster.gpu_plugin:
    state: finished
    passed: "{{ gpu_validate_result.passed | default([]) }}"
  run_once: true

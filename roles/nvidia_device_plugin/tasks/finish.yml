---
- name: Remove what no node uses, let jobs on the nodes that passed, and end the run's claim
  gpufleet.cluster.gpu_plugin:
    state: finished
    passed: "{{ gpu_validate_result.passed | default([]) }}"
  run_once: true

---
- name: Prepare the namespace, RuntimeClass and configs
  gpufleet.cluster.gpu_plugin:
    state: prepared
  run_once: true

- name: Install the releases, and give each node its config
  gpufleet.cluster.gpu_plugin:
    state: assigned
  run_once: true

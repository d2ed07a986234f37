---
- name: Prepare the namespace, RuntimeClass and configs
  gpufleet.cluster.gpu_plugin:
    state: prepared
  run_once: true
  register: __nvidia_device_plugin_prepared

- name: Install the releases
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: helm
  vars:
    __gpu_helm_work: "{{ __nvidia_device_plugin_prepared }}"

- name: Give each node its config
  gpufleet.cluster.gpu_plugin:
    state: assigned
  run_once: true

---
- name: Start Fabric Manager
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    state: restarted
    enabled: true

- name: Wait until the GPUs have joined the fabric
  gpufleet.cluster.gpu_facts:
  register: __nvidia_driver_fabric
  until: __nvidia_driver_fabric.record.gpus | selectattr('fabric.state', 'eq', 'In Progress') | length == 0
  retries: 60
  delay: 5

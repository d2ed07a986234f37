---
- name: Install only the driver
  hosts: gpu_nodes
  gather_facts: false
  roles:
    - gpufleet.cluster.nvidia_driver

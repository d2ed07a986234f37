---
- name: Prepare the node
  hosts: gpu-a100
  gather_facts: false
  roles:
    - gpufleet.cluster.gpu_node

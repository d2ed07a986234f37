---
- name: Prepare the node
  hosts: gpu-a100
  gather_facts: false
  vars_files: [node.yml]
  roles:
    - gpufleet.cluster.gpu_node

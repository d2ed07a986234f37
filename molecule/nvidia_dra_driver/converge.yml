---
# The example of the role's README, on one node of the lab.
- name: Offer the cards through DRA
  hosts: gpu-a100
  become: true
  gather_facts: false
  vars_files: [node.yml]
  roles:
    - role: gpufleet.cluster.nvidia_dra_driver

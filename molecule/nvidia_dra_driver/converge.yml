---
# The example of the role's README, on one node of the lab.
- name: Offer the cards through DRA
  hosts: gpu-a100
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_dra_driver

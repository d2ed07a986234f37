---
# The example of the role's README, on one node of the lab.
- name: Check each node, and run a CUDA pod on it
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_validate
      vars:
        gpu_validate_smoke_test: true

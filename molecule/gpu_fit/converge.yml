---
# The example of the role's README.
- name: List the free GPUs
  hosts: localhost
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_fit

---
# The example of the role's README, on one node of the lab.
- name: Divide the first card in three, and leave the second whole
  hosts: gpu-a100
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_mig
      vars:
        gpu_mig: [{1g.5gb+me: 1, 2g.10gb: 1, 3g.20gb: 1}, all-disabled]
        gpu_replicas: 1

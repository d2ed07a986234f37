---
# The example of the role's README, on one node of the lab.
- name: Set up RDMA
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_rdma
      vars:
        gpu_rdma: true

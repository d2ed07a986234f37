---
# The example of the role's README, on one node of the lab.
- name: Prepare the hosts, and leave the cluster for later
  hosts: gpu-a100
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.gpu_node

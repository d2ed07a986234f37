---
# The example of the role's README, on one node of the lab.
- name: Export the metrics of the cards
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.dcgm_exporter

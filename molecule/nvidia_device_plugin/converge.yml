---
# The example of the role's README, on one node of the lab.
- name: Offer each card as three shares, named nvidia.com/gpu.shared
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_device_plugin
      vars:
        gpu_replicas: 3
        nvidia_device_plugin_rename_by_default: true

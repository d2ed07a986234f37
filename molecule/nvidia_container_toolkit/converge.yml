---
# The example of the role's README, on one node of the lab.
- name: Install one version of the toolkit, as the default runtime
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_container_toolkit
      vars:
        nvidia_container_toolkit_version: 1.19.1
        nvidia_container_toolkit_default_runtime: true

---
# The example of the role's README, on one node of the lab.
- name: Install the open modules, and give each card to one job at a time
  hosts: gpu-t4
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.nvidia_driver
      vars:
        gpu_replicas: 1
        nvidia_driver_modules: open
        nvidia_driver_module_options: {NVreg_EnableGpuFirmware: 0}
        nvidia_driver_compute_mode: exclusive-process
        nvidia_driver_power_limit: {0: 150 W}

---
- name: Prove that the next kernel has the driver's module
  gpufleet.cluster.package_upgrade:
    state: prepared

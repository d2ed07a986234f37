---
- name: Wait until no other program is changing packages
  gpufleet.cluster.package_locks:

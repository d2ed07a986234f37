---
ansible:
  env:
    LAB_NODES: control gpu-a100

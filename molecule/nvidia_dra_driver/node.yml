---
gpu_stack: dra
gpu_replicas: 1
nvidia_driver_source: nvidia
nvidia_driver_branch: 580

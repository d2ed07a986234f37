---
# For gpu_stack: the nodes of inventory/, but for the workstation. DRA needs containerd 2, and a newer driver than Debian's.
control:
  ssh_port: 22210
  control_plane: true
gpu-a100:
  ssh_port: 22213
  cards: [a100-40gb, a100-40gb]
  containerd_2: true
  nvidia_packages: true
gpu-t4:
  ssh_port: 22211
  cards: [tesla-t4]

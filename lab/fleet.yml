---
# The nodes that `python -m lab up` starts. inventory/hosts.yml names the same ports.
control:
  ssh_port: 22210
  control_plane: true
gpu-t4:
  ssh_port: 22211
  cards: [tesla-t4]
gpu-1080ti:
  ssh_port: 22212
  cards: [gtx-1080-ti, gtx-1080-ti, gtx-1080-ti, gtx-1080-ti]
gpu-a100:
  ssh_port: 22213
  cards: [a100-40gb, a100-40gb]
  containerd_2: true

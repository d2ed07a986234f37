---
gpu-t4: {ssh_port: 22211, cards: [tesla-t4], infiniband: 2}

---
apiVersion: v2
name: dra-driver-nvidia-gpu
description: The lab's stand-in for the chart of NVIDIA's DRA driver. It reads the same values and has the same guards.
version: 0.5.0
kubeVersion: ">=1.32.0-0"

---
apiVersion: v2
name: gpu-operator
description: The lab's stand-in for the GPU Operator over a host's driver. It reads the same values, and makes the operands itself.
version: 26.7.0
dependencies:
  - name: nfd
    version: 0.19.0
    alias: node-feature-discovery
    condition: nfd.enabled

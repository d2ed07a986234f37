---
# One plan and one rollout serve every stack.
- name: Install the DRA driver
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_device_plugin
  vars:
    gpu_stack: dra

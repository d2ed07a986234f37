---
- name: Run gpufleet.cluster.repair from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.repair

---
- name: Run gpufleet.cluster.discover from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.discover

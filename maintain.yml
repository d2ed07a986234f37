---
- name: Run gpufleet.cluster.maintain from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.maintain

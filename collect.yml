---
- name: Run gpufleet.cluster.collect from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.collect

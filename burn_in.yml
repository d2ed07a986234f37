---
- name: Run gpufleet.cluster.burn_in from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.burn_in

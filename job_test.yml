---
- name: Run gpufleet.cluster.job_test from this checkout
  ansible.builtin.import_playbook: gpufleet.cluster.job_test

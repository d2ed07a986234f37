---
- name: Provision the lab
  ansible.builtin.import_playbook: gpufleet.cluster.site

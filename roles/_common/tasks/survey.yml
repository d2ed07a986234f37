---
- name: Open the run
  ansible.builtin.import_tasks: open.yml

- name: Read the node's intent and facts
  gpufleet.cluster.gpu_survey:

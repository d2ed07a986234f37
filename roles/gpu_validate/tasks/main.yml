---
- name: Read the node's intent and facts
  gpufleet.cluster.gpu_survey:
    if_validated_over_ssh: true
    tolerate_failure: true
    brief: true
  register: __gpu_survey

- name: Find the cluster
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: kubeconfig
  when: __gpu_survey.survey.kind != 'without-ssh'

- name: Compare
  ansible.builtin.import_tasks: compare.yml

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml

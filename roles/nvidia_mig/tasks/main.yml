---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [mig]

- name: Partition the cards
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_survey.survey.work.mig.steps | length > 0

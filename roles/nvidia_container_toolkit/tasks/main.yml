---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [toolkit]

- name: Install and wire in the toolkit
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_survey.survey.work.toolkit.steps | length > 0

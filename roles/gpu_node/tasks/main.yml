---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [driver, toolkit, mig]

- name: Change the host
  ansible.builtin.include_tasks: in_service.yml
  when: __gpu_survey.survey.steps | length > 0

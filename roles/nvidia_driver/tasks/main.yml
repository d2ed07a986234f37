---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [driver]

- name: Install and load the driver
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_survey.survey.work.driver.steps | length > 0

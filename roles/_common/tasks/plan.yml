---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    __gpu_probes: true

- name: Plan the run
  gpufleet.cluster.gpu_plan:
    cluster: "{{ 'plugin' in __gpu_parts }}"
  run_once: true
  register: __gpu_plan

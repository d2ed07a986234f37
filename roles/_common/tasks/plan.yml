---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    __gpu_probes: true

- name: Plan the run
  gpufleet.cluster.gpu_plan:
    cluster: "{{ __gpu_uses_cluster }}"
    return_refusals: true
  run_once: true
  register: __gpu_plan

- name: Refuse the run
  ansible.builtin.import_tasks: refuse.yml

---
# After a survey. __gpu_extra_work holds an ExtraWork for each host that has any.
- name: Plan the run
  gpufleet.cluster.gpu_plan:
    extra_work: "{{ __gpu_extra_work }}"
    finish_rolls: "{{ __gpu_finishes_rolls | default(true) }}"
    return_refusals: true
  run_once: true
  register: __gpu_plan

- name: Refuse the run
  ansible.builtin.import_tasks: refuse.yml

- name: Line up the hosts
  ansible.builtin.import_tasks: line_up.yml

---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [plugin]

- name: Refuse a change that only site.yml can roll out
  ansible.builtin.fail:
    msg: "{{ __gpu_plan.rolling | join(', ') }} must go out of service for this change. Run gpufleet.cluster.site."
  run_once: true
  when: __gpu_plan.rolling | length > 0

- name: Install the plugin
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_plan.has_work

- name: Tidy the cluster
  ansible.builtin.include_tasks: finish.yml
  when: __gpu_plan.has_work and not ansible_check_mode

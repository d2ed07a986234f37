---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_wanted_parts: [plugin]

- name: Refuse a change that only site.yml can roll out
  gpufleet.cluster.gpu_stop:
    msg: "{{ __gpu_plan.rolling | join(', ') }} must go out of service for this change. Run gpufleet.cluster.site."
  run_once: true
  when: __gpu_plan.rolling | length > 0

- name: Install the plugin
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_plan.has_work

- name: Validate, so that jobs can be let on the gated nodes
  ansible.builtin.include_role:
    name: gpufleet.cluster.gpu_validate
    tasks_from: compare
  when: __gpu_plan.gated | length > 0 and not ansible_check_mode

- name: Tidy the cluster
  ansible.builtin.include_tasks: finish.yml
  when: __gpu_plan.has_work and not ansible_check_mode

- name: Fail the nodes that stay gated
  ansible.builtin.include_role:
    name: gpufleet.cluster.gpu_validate
    tasks_from: verdict
  when: inventory_hostname in __gpu_plan.gated and not ansible_check_mode

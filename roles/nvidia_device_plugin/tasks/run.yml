---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_goal: plugin-role
    __gpu_goal_tags: [plugin]

- name: Install the releases, and give each node its config
  gpufleet.cluster.run_step:
    step: install
  run_once: true

- name: Remove what no node uses, and let jobs on the gated nodes that pass validation
  gpufleet.cluster.run_step:
    step: conclude
  run_once: true

- name: Give the verdict
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: verdict

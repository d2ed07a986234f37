---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_goal: host-role
    __gpu_goal_tags: [driver, toolkit, mig, rdma]

- name: Change the host
  ansible.builtin.include_tasks: steps.yml
  when: __gpu_node_steps | length > 0

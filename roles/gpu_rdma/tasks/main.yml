---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: plan
  vars:
    __gpu_goal: host-role
    __gpu_goal_tags: [rdma]

- name: Set up RDMA
  ansible.builtin.include_tasks: apply.yml
  when: __gpu_rdma_host.steps | length > 0

- name: Complete the host's line in the change log
  gpufleet.cluster.run_step:
    step: done
  when: lookup('gpufleet.cluster.run', 'has_turn')

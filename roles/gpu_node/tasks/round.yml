---
- name: Choose the nodes that go next
  gpufleet.cluster.run_step:
    step: round
  run_once: true

- name: Take the host's turn
  ansible.builtin.include_tasks: turn.yml
  when: __gpu_node_steps | length > 0

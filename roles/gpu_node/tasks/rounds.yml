---
# Ansible has no loop that ends on a condition. Each level has more rounds than the last, which keeps the levels few.
- name: Take the next rounds
  ansible.builtin.include_tasks: round.yml
  loop: "{{ query('gpufleet.cluster.run', 'rounds') }}"
  loop_control:
    loop_var: __gpu_node_round

- name: Go on
  ansible.builtin.include_tasks: rounds.yml
  when: lookup('gpufleet.cluster.run', 'is_rolling')

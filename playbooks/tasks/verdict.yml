---
# A meta task starts no process for each host, as a task that is skipped would.
- name: Stop if every node has passed
  ansible.builtin.meta: end_play
  when: gpu_validate_result.errors | default({}) | length == 0

- name: Leave out the nodes that have passed
  ansible.builtin.meta: end_host
  when: inventory_hostname not in gpu_validate_result.errors

- name: Fail the nodes that have an error
  gpufleet.cluster.gpu_stop:
    msg: "{{ gpu_validate_result.errors[inventory_hostname] }}"
    is_shown: true

---
- name: Find the cluster
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: open
  vars:
    __gpu_goal: fit

- name: Look for room
  gpufleet.cluster.gpu_fit:
  run_once: true
  register: gpu_fit_result

- name: Fail if the answer is no
  ansible.builtin.fail:
    msg: "{{ gpu_fit_result.reason }}"
  run_once: true
  when: gpu_fit_result.is_refused

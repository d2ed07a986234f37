---
- name: Open the run
  gpufleet.cluster.run_step:
    step: open
    goal: "{{ __gpu_goal }}"
    tags: "{{ __gpu_goal_tags | default([]) }}"
  delegate_to: "{{ lookup('gpufleet.cluster.run', 'lender') }}"
  become: true
  run_once: true

---
- name: Refuse the run
  gpufleet.cluster.gpu_stop:
    msg: "{{ __gpu_plan.refusals[inventory_hostname] }}"
  any_errors_fatal: true
  when: inventory_hostname in __gpu_plan.refusals

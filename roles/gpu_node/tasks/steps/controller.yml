---
- name: "{{ __gpu_node_step.title }}"
  gpufleet.cluster.run_step:
    step: "{{ __gpu_node_step.id }}"
    is_planned: true

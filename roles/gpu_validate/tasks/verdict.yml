---
- name: Fail the nodes that have an error
  gpufleet.cluster.gpu_stop:
    msg: "{{ gpu_validate_result.errors[inventory_hostname] }}"
  when: inventory_hostname in gpu_validate_result.errors | default({})

---
- name: Fail the hosts that could not be read
  gpufleet.cluster.gpu_stop:
    msg: "{{ inventory_hostname }} was left out: {{ __gpu_plan.left_out[inventory_hostname] }}"
  when: inventory_hostname in __gpu_plan.left_out

- name: Fail the hosts whose jobs did not end in time
  gpufleet.cluster.gpu_stop:
    msg: "{{ __gpu_node_freed.busy }}"
  when:
    - inventory_hostname in __gpu_plan.rolling
    - __gpu_node_freed.busy is defined
    - __gpu_survey.survey.drain == 'wait'

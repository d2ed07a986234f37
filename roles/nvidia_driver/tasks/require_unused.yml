---
- name: Wait until nothing holds a GPU
  gpufleet.cluster.gpu_facts:
    holders: true
  register: __nvidia_driver_facts
  until: __nvidia_driver_facts.record.holders | length == 0
  retries: 3
  delay: 2
  failed_when: false # the next task names the holders

- name: Refuse to change a driver that is in use
  ansible.builtin.fail:
    msg: The GPUs are in use by {{ __nvidia_driver_facts.record.holders | join(', ') }}. Stop that, then run again.
  when: __nvidia_driver_facts.record.holders | length > 0

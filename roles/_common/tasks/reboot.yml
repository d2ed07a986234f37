---
- name: Evict the remaining pods
  gpufleet.cluster.run_step:
    step: rebooting

- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ lookup('gpufleet.cluster.run', 'host').reboot_timeout }}"

- name: Wait for the API server, which may run on this node
  gpufleet.cluster.run_step:
    step: rebooted

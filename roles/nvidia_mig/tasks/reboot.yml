---
- name: Reboot
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: reboot

- name: Wait for the boot unit
  ansible.builtin.systemd_service:
    name: gpufleet-mig
    state: started
  when: __nvidia_mig_work.details.layouts.values() | reject('eq', 'all-disabled') | length > 0

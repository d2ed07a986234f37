---
- name: Stop Fabric Manager
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    state: stopped
  when: __nvidia_driver_host.runs_fabric_manager

- name: Stop the persistence daemon
  ansible.builtin.systemd_service:
    name: nvidia-persistenced
    state: stopped
  when: __nvidia_driver_host.has_persistence_daemon

- name: Unload the kernel modules
  ansible.builtin.command:
    argv: "{{ ['rmmod'] + __nvidia_driver_host.loaded_modules }}"
  register: __nvidia_driver_unload
  changed_when: __nvidia_driver_unload.rc == 0
  failed_when: false # the caller reboots, or reports that they remain

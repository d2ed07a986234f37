---
- name: Stop Fabric Manager
  ansible.builtin.systemd_service:
    name: nvidia-fabricmanager
    state: stopped
  when: __gpu_survey.survey.facts.fabric.is_running

- name: Stop the persistence daemon
  ansible.builtin.systemd_service:
    name: nvidia-persistenced
    state: stopped
  when: __gpu_survey.survey.facts.driver.has_persistence_daemon

- name: Unload the kernel modules
  ansible.builtin.command:
    argv: "{{ ['rmmod'] + __gpu_survey.survey.facts.driver.loaded_modules }}"
  register: __nvidia_driver_unload
  changed_when: __nvidia_driver_unload.rc == 0
  failed_when: false # the caller reboots, or reports that they remain

---
- name: Unload the old driver
  ansible.builtin.include_tasks: unload.yml
  when: "'reload' in __nvidia_driver_work.steps"

- name: Reboot, as planned or for a module that stays loaded
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: reboot
  when: "'reboot' in __nvidia_driver_work.steps or ('reload' in __nvidia_driver_work.steps and __nvidia_driver_unload.rc != 0)"

---
- name: Build the initramfs for the next boot
  ansible.builtin.command:
    argv: "{{ __nvidia_driver_work.details.initramfs_command }}"
  changed_when: true
  when: __nvidia_driver_work.details.initramfs_command is not none

- name: Take the old driver out
  ansible.builtin.include_tasks: restart.yml
  when: "'reload' in __nvidia_driver_work.steps or 'reboot' in __nvidia_driver_work.steps"

- name: Load the driver
  ansible.builtin.command:
    argv: "{{ ['modprobe', '--all'] + __nvidia_driver_work.details.load }}" # nvidia-uvm brings nvidia with it
  changed_when: true
  when: __nvidia_driver_work.steps.keys() | intersect(['load', 'reload', 'reboot', 'fabric']) | length > 0

- name: Turn persistence mode on
  ansible.builtin.systemd_service:
    name: nvidia-persistenced
    state: restarted
    enabled: true
    daemon_reload: "{{ __nvidia_driver_work.details.reloads_systemd }}"
  when: "'persistence' in __nvidia_driver_work.steps"

- name: Start Fabric Manager
  ansible.builtin.include_tasks: fabric.yml
  when: "'fabric' in __nvidia_driver_work.steps"

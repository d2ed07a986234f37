---
- name: Build the modules for the kernel that boots next
  ansible.builtin.command:
    argv: "{{ __nvidia_driver_work.details.build_command }}"
  changed_when: true
  when: __nvidia_driver_work.details.build_command | default(none) is not none

- name: Put the modules' settings into the initramfs
  ansible.builtin.command:
    argv: "{{ __nvidia_driver_work.details.initramfs_command }}"
  changed_when: true
  when: __nvidia_driver_work.details.initramfs_command is not none

- name: Unload the old driver
  ansible.builtin.include_tasks: unload.yml
  when: "'reload' in __nvidia_driver_work.steps"

- name: Reboot, as planned or for a module that stays loaded
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: reboot
  when: "'reboot' in __nvidia_driver_work.steps or ('reload' in __nvidia_driver_work.steps and __nvidia_driver_unload.rc != 0)"

- name: Load the driver
  ansible.builtin.command:
    argv: "{{ ['modprobe', '--all'] + __nvidia_driver_work.details.load }}" # nvidia-uvm brings nvidia with it
  changed_when: true
  when: __nvidia_driver_work.steps.keys() | intersect(['load', 'reload', 'reboot', 'fabric']) | length > 0

- name: Start CUDA once, which makes /dev/nvidia-uvm
  gpufleet.cluster.gpu_facts:
  when: __nvidia_driver_work.steps.keys() | intersect(['load', 'reload', 'reboot']) | length > 0

- name: Turn persistence mode on
  ansible.builtin.systemd_service:
    name: nvidia-persistenced
    state: restarted
    enabled: true
  when: "'persistence' in __nvidia_driver_work.steps"

- name: Start Fabric Manager
  when: "'fabric' in __nvidia_driver_work.steps"
  block:
    - name: Start its service
      ansible.builtin.systemd_service:
        name: nvidia-fabricmanager
        state: restarted
        enabled: true

    - name: Wait until the GPUs have joined the fabric
      gpufleet.cluster.gpu_facts:
      register: __nvidia_driver_fabric
      until: __nvidia_driver_fabric.record.gpus | selectattr('fabric.state', 'eq', 'In Progress') | length == 0
      retries: 60
      delay: 5

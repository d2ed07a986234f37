---
- name: Reboot the node
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: reboot

# SSH answers before the driver is loaded and the MIG instances are back.
- name: Wait until the system has started
  ansible.builtin.command:
    argv: [systemctl, is-system-running, --wait]
  register: __gpu_node_system
  timeout: "{{ __gpu_node_host.reboot_timeout }}"
  changed_when: false
  failed_when: __gpu_node_system.stdout not in ['running', 'degraded'] # validation judges the units that matter

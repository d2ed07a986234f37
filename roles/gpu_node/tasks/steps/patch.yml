---
- name: Upgrade the packages
  gpufleet.cluster.package_upgrade:
    state: upgraded

- name: Reboot
  ansible.builtin.import_tasks: reboot.yml

- name: Read which kernel runs
  gpufleet.cluster.gpu_facts:
  register: __gpu_node_booted

- name: Require the kernel that was proved
  ansible.builtin.fail:
    msg: >-
      The node booted the kernel {{ __gpu_node_booted.record.system.kernel }}, and not
      {{ __gpu_node_booted.record.system.next_kernel }}, which was taken for the boot loader's
      default. Make that the default, or remove it.
  when: __gpu_node_booted.record.system.kernel != __gpu_node_booted.record.system.next_kernel

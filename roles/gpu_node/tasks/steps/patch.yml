---
- name: Upgrade the packages
  gpufleet.cluster.package_upgrade:
    state: upgraded

- name: Reboot
  ansible.builtin.import_tasks: reboot.yml

- name: Read which kernel runs
  gpufleet.cluster.gpu_facts:
  register: __gpu_node_booted

- name: Require the newest kernel
  ansible.builtin.fail:
    msg: >-
      The node booted the kernel {{ __gpu_node_booted.record.system.kernel }}, and not
      {{ __gpu_node_booted.record.system.next_kernel }}. Make the newest kernel the boot loader's default.
  when: __gpu_node_booted.record.system.kernel != __gpu_node_booted.record.system.next_kernel

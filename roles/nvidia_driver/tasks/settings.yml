---
- name: Give the GPUs their settings
  ansible.builtin.command:
    argv: "{{ item }}"
  loop: "{{ __nvidia_driver_work.details.settings.commands }}"
  changed_when: true

- name: Keep the settings for boot
  gpufleet.cluster.managed_files:
    files: "{{ __nvidia_driver_work.details.settings.files }}"
    links: "{{ __nvidia_driver_work.details.settings.links }}"
    absent: "{{ __nvidia_driver_work.details.settings.absent }}"

- name: Read the settings back
  gpufleet.cluster.run_step:
    step: read

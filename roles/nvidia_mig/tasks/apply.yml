---
- name: Preview the cards' changes
  ansible.builtin.debug:
    msg: "{{ __nvidia_mig_work.steps.values() | list }}"
  changed_when: true
  when: ansible_check_mode

- name: Set the layouts
  gpufleet.cluster.mig_layout:
    layouts: "{{ __nvidia_mig_work.details.layouts }}"
    allow_disruption: "{{ __nvidia_mig_host.allow_disruption }}"
  register: __nvidia_mig_result
  when: "'layout' in __nvidia_mig_work.steps and not ansible_check_mode and not __nvidia_mig_host.uses_mig_manager"

- name: Have the GPU Operator's MIG manager set the layouts
  gpufleet.cluster.run_step:
    step: partition
  when: "'layout' in __nvidia_mig_work.steps and not ansible_check_mode and __nvidia_mig_host.uses_mig_manager"

# Only now, so that a layout which a card refused is not what it boots into.
- name: Keep the layouts for boot
  gpufleet.cluster.managed_files:
    files: "{{ __nvidia_mig_work.files }}"
    links: "{{ __nvidia_mig_work.details.links | default({}) }}"
    absent: "{{ __nvidia_mig_work.details.remove | default([]) }}"

- name: End the pending mode
  ansible.builtin.include_tasks: reboot.yml
  when: __nvidia_mig_result.reboot_needed | default([]) | length > 0

- name: Refresh the CDI specification
  ansible.builtin.systemd_service:
    name: nvidia-cdi-refresh
    state: restarted
  when: __nvidia_mig_result is changed and __nvidia_mig_work.details.has_cdi_unit

---
- name: Refuse a reboot that nobody consented to
  gpufleet.cluster.gpu_stop:
    msg: The change needs a reboot. Run again with gpu_allow_disruption=true, or reboot the node yourself and run again.
  # On a cluster, only a node that the plan rolls may be rebooted.
  when: not __gpu_survey.survey.allow_disruption or not (__gpu_planned.rolls or __gpu_planned.node is none)

- name: Refuse to reboot the controller
  gpufleet.cluster.gpu_stop:
    msg: The change needs a reboot, and this is the machine that runs Ansible. Reboot it yourself, then run again.
  when: __gpu_survey.survey.is_controller

- name: Evict the remaining pods
  gpufleet.cluster.gpu_roll:
    state: emptied
  when: __gpu_planned.rolls

- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ __gpu_survey.survey.reboot_timeout }}"

- name: Wait for the API server, which may run on this node
  gpufleet.cluster.gpu_roll:
    state: rebooted
  when: __gpu_planned.rolls

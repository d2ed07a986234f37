---
- name: Survey
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: survey
  vars:
    __gpu_wanted_parts: []
    __gpu_tolerates_failure: true

- name: Make sure that no other package would go with the collection's
  gpufleet.cluster.package_removal:
  check_mode: true
  changed_when: false
  when: __gpu_survey.survey.remove_packages | default(false)

- name: Withdraw the nodes' GPUs from the cluster
  gpufleet.cluster.gpu_uninstall:
    state: withdrawn
    return_refusals: true
  run_once: true
  register: __gpu_node_withdrawn

- name: Stop the run
  gpufleet.cluster.gpu_stop:
    msg: "{{ __gpu_node_withdrawn.refusals[inventory_hostname] }}"
  any_errors_fatal: true
  when: inventory_hostname in __gpu_node_withdrawn.refusals | default({})

- name: Clean the hosts
  ansible.builtin.include_tasks: uninstall_host.yml
  when: __gpu_node_withdrawn.hosts[inventory_hostname].steps | default({}) | length > 0

- name: Remove the remaining objects
  gpufleet.cluster.gpu_uninstall:
    state: removed
  run_once: true
  register: __gpu_node_removed

- name: Fail the hosts that were left as they are
  gpufleet.cluster.gpu_stop:
    msg: "{{ __gpu_survey.survey.reason | default('It is not a Node of this cluster.') }}"
  when: inventory_hostname in __gpu_node_removed.skipped_hosts | default([])

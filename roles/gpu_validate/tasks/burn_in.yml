---
- name: Read the node's intent and facts
  gpufleet.cluster.gpu_survey:
    parts: []
    tolerate_failure: true
  register: __gpu_survey

- name: Find the cluster, if any host runs kubelet
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: kubeconfig
  when: __gpu_validate_kubelets | select | list | length > 0
  vars:
    __gpu_validate_kubelets: >-
      {{ ansible_play_hosts | map('extract', hostvars, '__gpu_survey')
         | map(attribute='survey.facts.kubelet.is_running', default=false) }}

- name: Choose the hosts to test
  gpufleet.cluster.gpu_burn_in:
    state: planned
  run_once: true
  register: __gpu_burn_in

- name: Plan the roll of the busy nodes
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: plan_extra_work
  vars:
    __gpu_extra_work: "{{ __gpu_burn_in.work }}"
  when: __gpu_burn_in.work | length > 0

- name: Install DCGM
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: dcgm
  when: inventory_hostname in __gpu_burn_in.dcgm_packages

- name: Test the idle cards
  gpufleet.cluster.gpu_burn_in:
    state: tested
    node: "{{ __gpu_burn_in.routes[inventory_hostname].node or omit }}"
  register: __gpu_burn_in_trial
  when: __gpu_burn_in.routes[inventory_hostname].way | default('') == 'now'

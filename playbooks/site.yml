---
# The tags choose what is planned. No other task carries one, so that none can skip consent, a drain or a node's validation.
- name: Read the tags
  hosts: all:localhost
  gather_facts: false
  strategy: linear
  run_once: true
  tasks:
    - name: Select nothing
      ansible.builtin.set_fact:
        __gpu_tags: []
      tags: always

    - name: Select the driver
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['driver'] }}"
      tags: driver

    - name: Select the toolkit
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['toolkit'] }}"
      tags: toolkit

    - name: Select MIG
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['mig'] }}"
      tags: mig

    - name: Select RDMA
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['rdma'] }}"
      tags: rdma

    - name: Select the device plugin
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['plugin'] }}"
      tags: plugin

    - name: Select validation
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags + ['validate'] }}"
      tags: validate

- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  tags: always
  when: __gpu_tags | length > 0

- name: Make a cluster of bare machines
  hosts: all
  any_errors_fatal: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Stop if no host asks for that
      ansible.builtin.meta: end_play
      when: ansible_play_hosts | map('extract', hostvars) | selectattr('kubeadm_cluster_enabled', 'defined') | first is undefined

    - name: Line up its hosts
      ansible.builtin.group_by:
        key: gpufleet_kubeadm
      changed_when: false
      when:
        - kubeadm_cluster_enabled | default(none) | gpufleet.cluster.gpu_switch('kubeadm_cluster_enabled')
        - not lookup('gpufleet.cluster.run', 'is_declared_out')

- name: Form the cluster
  hosts: "{{ 'gpufleet_kubeadm' if groups.gpufleet_kubeadm is defined else '!all' }}"
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - gpufleet.cluster.kubeadm_cluster

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: site
    __gpu_hosts: &nodes "gpu_nodes{{ ':!gpufleet_pending' if groups.gpufleet_pending is defined else '' }}"
    __gpu_goal_tags: "{{ __gpu_tags + (['skip-validate'] if 'validate' in ansible_skip_tags else []) }}"
  tags: always
  when: __gpu_tags | length > 0

- name: Plan, and change the nodes
  ansible.builtin.import_playbook: change.yml
  tags: always
  when: __gpu_tags | length > 0

- name: Validate
  hosts: *nodes
  tags: always
  gather_facts: false
  strategy: linear
  tasks:
    - name: Compare each node with what it must offer
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_validate_result
      when: __gpu_tags | length > 0

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    # A preview for machines that are no nodes yet ends with the cluster's own plan.
    __gpu_playbook: "{{ '' if groups.gpufleet_pending is defined else 'site' }}"
  tags: always
  when: __gpu_tags | length > 0

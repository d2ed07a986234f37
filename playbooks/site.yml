---
# The tags choose what is planned. No other task carries one, so that none can skip consent, a drain or a node's validation.
- name: Read the tags
  hosts: all:localhost
  gather_facts: false
  run_once: true
  tasks:
    - name: Select the driver
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags | default([]) + ['driver'] }}"
      tags: driver

    - name: Select the toolkit
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags | default([]) + ['toolkit'] }}"
      tags: toolkit

    - name: Select MIG
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags | default([]) + ['mig'] }}"
      tags: mig

    - name: Select the device plugin
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags | default([]) + ['plugin'] }}"
      tags: plugin

    - name: Select validation
      ansible.builtin.set_fact:
        __gpu_tags: "{{ __gpu_tags | default([]) + ['validate'] }}"
      tags: validate

    - name: Say that no part is selected
      ansible.builtin.debug:
        msg: No GPU node is changed or validated. The tags of site.yml are driver, toolkit, mig, plugin and validate.
      tags: always
      when: __gpu_tags is undefined

- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  tags: always
  when: __gpu_tags is defined

- name: Make a cluster of bare machines
  hosts: all
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Line up its hosts
      ansible.builtin.group_by:
        key: gpufleet_kubeadm
      changed_when: false
      when: kubeadm_cluster_enabled | default(none) | gpufleet.cluster.gpu_switch('kubeadm_cluster_enabled')

- name: Form the cluster
  hosts: "{{ 'gpufleet_kubeadm' if groups.gpufleet_kubeadm is defined else '!all' }}"
  become: true
  gather_facts: false
  roles:
    - gpufleet.cluster.kubeadm_cluster

- name: Plan, and do the work that disturbs no pod
  hosts: &nodes "gpu_nodes{{ ':!gpufleet_pending' if groups.gpufleet_pending is defined else '' }}"
  become: true
  gather_facts: false
  tags: always
  tasks:
    - name: Stop if no part is selected
      ansible.builtin.meta: end_play
      when: __gpu_tags is undefined

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: plan
      vars:
        __gpu_site_tags: "{{ __gpu_tags }}"
        # With the tag validate alone, every part is read and none is changed.
        __gpu_wanted_parts: "{{ __gpu_all_parts | select('in', __gpu_tags) | list or __gpu_all_parts }}"
        __gpu_tolerates_failure: true

    - name: Stop if there is nothing to change
      ansible.builtin.meta: end_play
      when: not __gpu_plan.has_work

    - name: Make the changes
      ansible.builtin.include_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: all_at_once

- name: Roll
  ansible.builtin.import_playbook: roll.yml

- name: Validate
  hosts: *nodes
  gather_facts: false
  tags: always
  tasks:
    - name: Stop if no part is selected
      ansible.builtin.meta: end_play
      when: __gpu_tags is undefined

    - name: Compare each node with what it must offer
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_validate
        tasks_from: compare
      # A preview has nothing to validate until its changes are made.
      when: not (ansible_check_mode and __gpu_plan.has_work) and 'validate' not in ansible_skip_tags

    - name: Tidy the cluster
      ansible.builtin.include_role:
        name: gpufleet.cluster.nvidia_device_plugin
        tasks_from: finish
      when: __gpu_plan.has_work and not ansible_check_mode and 'plugin' in __gpu_tags

    - name: Give the verdict
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_validate
        tasks_from: verdict

- name: Account for the hosts that the roll put off
  hosts: "{{ hostvars[groups.gpufleet_planned[-1]].__gpu_plan.rolling or '!all' if groups.gpufleet_planned is defined else '!all' }}"
  gather_facts: false
  tags: always
  tasks:
    - name: Fail them
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: fail_undone

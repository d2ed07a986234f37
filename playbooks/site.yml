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
    - name: Stop if no host asks for that
      ansible.builtin.meta: end_play
      when: ansible_play_hosts | map('extract', hostvars) | selectattr('kubeadm_cluster_enabled', 'defined') | first is undefined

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

# A task costs every host a process, even where it is skipped, and so does the end of a role. Until a host has work, these
# plays use only tasks that run once, and meta tasks.
- name: Plan, and do the work that disturbs no pod
  hosts: &nodes "gpu_nodes{{ ':!gpufleet_pending' if groups.gpufleet_pending is defined else '' }}"
  become: true
  gather_facts: false
  tags: always
  tasks:
    - name: Stop if no part is selected
      ansible.builtin.meta: end_play
      when: __gpu_tags is undefined

    - name: Read the node's intent and facts
      gpufleet.cluster.gpu_survey:
        tagged_parts: true
        add_needed_parts: true
        probe: true
        tolerate_failure: true
        brief: true
      register: __gpu_survey

    # Whatever its tags, site.yml asks the cluster before it disturbs a node.
    - name: Find the cluster
      ansible.builtin.import_tasks: ../roles/_common/tasks/kubeconfig.yml

    - name: Plan the run
      gpufleet.cluster.gpu_plan:
        tags: "{{ __gpu_tags }}"
        return_refusals: true
      run_once: true
      register: __gpu_plan

    - name: Stop if there is nothing to change
      ansible.builtin.meta: end_play
      when: not __gpu_plan.has_work and not __gpu_plan.refusals

    - name: Line up the hosts that go out of service
      ansible.builtin.import_tasks: ../roles/_common/tasks/line_up.yml

    # Ansible ends a play at once, but leaves out hosts one by one, at a cost that grows faster than the fleet.
    - name: Stop if no host has work here
      ansible.builtin.meta: end_play
      when: not __gpu_plan.in_service and not __gpu_plan.refusals

    - name: Leave out the hosts that have nothing to do here
      ansible.builtin.meta: end_host
      when: inventory_hostname not in __gpu_plan.in_service and inventory_hostname not in __gpu_plan.refusals

    - name: Refuse the run
      ansible.builtin.import_tasks: ../roles/_common/tasks/refuse.yml

    - name: Change the hosts that stay in service
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: in_service

- name: Install what offers the cards
  hosts: *nodes
  gather_facts: false
  tags: always
  tasks:
    - name: Stop if there is nothing to install
      ansible.builtin.meta: end_play
      when: "'plugin' not in __gpu_tags | default([]) or not __gpu_plan.has_work"

    - name: Install the device plugin or the DRA driver, and give each node its config
      ansible.builtin.import_tasks: ../roles/nvidia_device_plugin/tasks/apply.yml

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

    - name: Compare
      ansible.builtin.import_tasks: ../roles/gpu_validate/tasks/compare.yml
      # A preview has nothing to validate until its changes are made.
      when: not (ansible_check_mode and __gpu_plan.has_work) and 'validate' not in ansible_skip_tags

    - name: Tidy the cluster
      ansible.builtin.import_tasks: ../roles/nvidia_device_plugin/tasks/finish.yml
      when: __gpu_plan.has_work and not ansible_check_mode and 'plugin' in __gpu_tags

    - name: Give the verdict
      ansible.builtin.import_tasks: tasks/verdict.yml

- name: Account for the hosts that the roll put off
  hosts: "{{ hostvars[groups.gpufleet_planned[-1]].__gpu_plan.rolling or '!all' if groups.gpufleet_planned is defined else '!all' }}"
  gather_facts: false
  tags: always
  tasks:
    - name: Fail them
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: fail_undone

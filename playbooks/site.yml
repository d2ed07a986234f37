---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml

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
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: plan
      vars:
        __gpu_tolerates_failure: true

    - name: Make the changes
      ansible.builtin.include_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: all_at_once
      when: __gpu_plan.has_work

- name: Roll through the nodes that must go out of service
  hosts: "{{ groups.gpufleet_rolling | default('!all') }}"
  serial: "{{ hostvars[groups.gpufleet_rolling[0]].__gpu_plan.batch if groups.gpufleet_rolling is defined else 1 }}"
  any_errors_fatal: true
  become: true
  gather_facts: false
  tasks:
    - name: Change the node
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: change

- name: Validate
  hosts: *nodes
  gather_facts: false
  tasks:
    - name: Compare each node with what it must offer
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_validate
        tasks_from: compare
      # A preview has nothing to validate until its changes are made.
      when: not (ansible_check_mode and __gpu_plan.has_work)

    - name: Tidy the cluster
      ansible.builtin.include_role:
        name: gpufleet.cluster.nvidia_device_plugin
        tasks_from: finish
      when: __gpu_plan.has_work and not ansible_check_mode

    - name: Give the verdict
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_validate
        tasks_from: verdict

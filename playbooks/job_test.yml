---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  vars:
    __gpu_kubeconfig_is_enough: >-
      {{ not groups.gpu_nodes | default([]) and ansible_play_hosts_all == ['localhost']
         and (gpu_kubeconfig is defined or gpu_kube_context is defined) }}

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: job_test
    __gpu_hosts: &nodes "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
    __gpu_goal_tags: "{{ [] if groups.gpu_nodes | default([]) else ['every-node'] }}"

- name: Run the job
  hosts: *nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Run it on each node, and then between nodes
      gpufleet.cluster.run_step:
        step: job-rounds
      run_once: true

- name: Look for the port at fault
  hosts: "{{ query('gpufleet.cluster.run', 'rails') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Start perftest on each suspect's partner
      gpufleet.cluster.run_step:
        step: serve-rails

    - name: Measure each port of the suspects
      gpufleet.cluster.run_step:
        step: measure-rails

- name: Judge the nodes
  hosts: *nodes
  gather_facts: false
  strategy: linear
  tasks:
    - name: Report each node's figures
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_job_test_result

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: job_test

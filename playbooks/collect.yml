---
- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: collect
    __gpu_hosts: &hosts "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'all' if groups.all else 'localhost' }}"
    __gpu_goal_tags: "{{ [] if groups.all else ['no-inventory'] }}"

- name: Collect
  hosts: *hosts
  gather_facts: false
  strategy: linear
  tasks:
    - name: Read the cluster, and write the bundle
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: collect

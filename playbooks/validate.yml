---
- name: Check the inventory
  ansible.builtin.import_playbook: require_hosts.yml
  vars:
    # An inventory whose gpu_nodes is empty by mistake must not pass for a wish to do without SSH.
    __gpu_kubeconfig_is_enough: >-
      {{ not groups.gpu_nodes | default([]) and 'localhost' in ansible_play_hosts_all
         and (gpu_validate_bundle | default('', true) | string | trim | length > 0
              or not gpu_validate_ssh | default(none) | gpufleet.cluster.gpu_switch('gpu_validate_ssh', true)
              or ansible_play_hosts_all == ['localhost'] and (gpu_kubeconfig is defined or gpu_kube_context is defined)) }}
  tags: validate

- name: Read the hosts
  ansible.builtin.import_playbook: survey.yml
  vars:
    __gpu_goal: validate
    __gpu_hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
    __gpu_goal_tags: "{{ [] if groups.gpu_nodes | default([]) else ['every-node'] }}"
  tags: validate

- name: Validate
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else '!all' }}"
  tags: validate
  gather_facts: false
  strategy: linear
  tasks:
    - name: Compare each node with what it must offer
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_validate_result

- name: Validate every GPU node that the cluster shows, without SSH
  hosts: "{{ '!all' if groups.gpu_nodes | default([]) else 'localhost' }}"
  tags: validate
  vars:
    # Nothing was just changed, so only a smoke test is worth a long wait.
    gpu_validate_timeout: >-
      {{ 300 if gpu_validate_smoke_test | default(none) | gpufleet.cluster.gpu_switch('gpu_validate_smoke_test') else 10 }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: Compare each node with what it must offer
      gpufleet.cluster.run_step:
        step: conclude
      run_once: true
      register: gpu_validate_result

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: validate
  tags: validate

---
# The start of every playbook. A task costs each host a process, so this is the only one that all hosts run.
- name: Read the hosts
  hosts: "{{ __gpu_hosts | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Open the run
      gpufleet.cluster.run_step:
        step: open
        goal: "{{ __gpu_goal }}"
        tags: "{{ __gpu_goal_tags | default([]) }}"
      delegate_to: "{{ lookup('gpufleet.cluster.run', 'lender') }}"
      become: true
      run_once: true

    - name: Read the node's intent and facts
      gpufleet.cluster.gpu_survey:

# Only for work on the cluster itself.
- name: Read the cluster's other hosts
  hosts: "{{ query('gpufleet.cluster.run', 'others') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Read the node's intent and facts
      gpufleet.cluster.gpu_survey:

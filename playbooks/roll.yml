---
# The one roll. A playbook imports this after it has lined up its hosts, with the role _common.
- name: Roll through the nodes that must go out of service
  hosts: "{{ __gpu_lined_up.rolling or '!all' }}"
  serial: "{{ __gpu_lined_up.batches }}"
  become: true
  gather_facts: false
  tags: always
  vars:
    __gpu_lined_up: >-
      {{ hostvars[groups.gpufleet_planned[-1]].__gpu_plan if groups.gpufleet_planned is defined
         else {'rolling': [], 'batches': [1]} }}
  tasks:
    # Not any_errors_fatal, which would cut off the batch's other nodes in mid-change, and lets an unreachable host pass.
    - name: Stop after a batch with a failure
      gpufleet.cluster.gpu_stop:
        msg: >-
          The roll stopped at {{ ansible_play_hosts_all | reject('in', ansible_play_hosts) | join(', ') }},
          so {{ inventory_hostname }} and the hosts after it were not changed.
      run_once: true
      when: ansible_play_hosts | length < ansible_play_hosts_all | length

    - name: Change the node
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: change

---
# The one plan and the one roll. Each play has only the hosts that have work in it.
- name: Plan
  hosts: "{{ query('gpufleet.cluster.run', 'planning') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan the run
      gpufleet.cluster.run_step:
        step: plan
      run_once: true

- name: Do the work that disturbs no pod
  hosts: "{{ query('gpufleet.cluster.run', 'in_service') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Take the host's turn
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: turn

- name: Install what offers the cards
  hosts: "{{ query('gpufleet.cluster.run', 'installing') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Install the releases, and give each node its config
      gpufleet.cluster.run_step:
        step: install
      run_once: true

- name: Roll through the nodes that must go out of service
  hosts: "{{ query('gpufleet.cluster.run', 'rolling') }}"
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    # Not `serial`, whose batches are fixed before the first node is free.
    - name: Take the turns, round by round
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpu_node
        tasks_from: rounds

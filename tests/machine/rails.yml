---
- name: Measure the Soft-RoCE port
  hosts: guest
  gather_facts: false
  tasks:
    - name: Serve
      gpufleet.cluster.rdma_rail_test:
        ports: [rxe0/1]

    - name: Measure from another network namespace
      gpufleet.cluster.rdma_rail_test:
        ports: [rxe0/1]
        server: 192.0.2.1
      vars:
        ansible_python_interpreter: /usr/local/bin/python-far
      register: measured

    - name: Keep the figures
      ansible.builtin.copy:
        content: "{{ measured.rails | to_json }}"
        dest: /root/rails.json
        mode: "0644"

---
- name: Add or remove only the handler
  hosts: all
  gather_facts: false
  tasks:
    - name: Change the runtime
      gpufleet.cluster.container_runtime:
        state: "{{ handler_state }}"
        default: true

---
- name: Prepare the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Add a node with four cards
      ansible.builtin.command:
        argv: [kubectl, --kubeconfig, "{{ molecule_ephemeral_directory }}/kubeconfig", create, --filename=-]
        stdin: "{{ node | to_json }}"
      changed_when: true
      vars:
        node:
          apiVersion: v1
          kind: Node
          metadata: {name: four-cards}
          status:
            capacity: {nvidia.com/gpu: "4", pods: "110"}

---
- name: Install the stand-in for the GPU Operator
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run Helm with the values of the manual
      ansible.builtin.command:
        argv:
          - helm
          - install
          - gpu-operator
          - lab/standins/operator-chart
          - --kubeconfig=/var/lib/gpufleet-lab/kubeconfig
          - --namespace=gpu-operator
          - --create-namespace
          - --values=tests/data/operator-values.yml
        chdir: "{{ playbook_dir }}/../.."
      changed_when: true

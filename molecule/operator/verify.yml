---
- name: Verify
  hosts: control
  gather_facts: false
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  tasks:
    - name: Check that the Operator's own pods serve the node
      ansible.builtin.import_tasks: ../shared/tasks/expect.yml
      vars:
        expectations:
          - {ask: kubectl describe node gpu-a100, expect: "nvidia.com/mig-1g.5gb: +8"}
          - {ask: kubectl get node gpu-a100 --show-labels, expect: nvidia.com/mig.config.state=success}
          - {ask: kubectl get namespaces, expect: '\A(?![\s\S]*nvidia-device-plugin)'}

---
- name: Verify
  hosts: control
  gather_facts: false
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  tasks:
    - name: Submit a pod with a claim for a MIG instance
      ansible.builtin.command:
        argv: [kubectl, apply, --filename=-]
        stdin: "{{ lookup('ansible.builtin.file', 'job.yml') }}"
      changed_when: true

    - name: Check that it has run on a card
      ansible.builtin.import_tasks: ../shared/tasks/expect.yml
      vars:
        expectations:
          - {ask: "kubectl wait pod/job --for=jsonpath={.status.phase}=Succeeded --timeout=90s", expect: condition met}
          - {ask: kubectl logs job, expect: A100}

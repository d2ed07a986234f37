---
- name: Verify
  hosts: gpu-t4
  gather_facts: false
  tasks:
    - name: Check the result
      ansible.builtin.import_tasks: ../shared/tasks/expect.yml
      vars:
        expectations:
          - {ask: "dpkg-query -Wf '${db:Status-Status} ' rdma-core perftest", expect: "^(installed ?){2}$"}
          - {ask: ls /dev/infiniband, expect: "(?s)rdma_cm.*umad0.*uverbs0"}
          - {ask: systemctl show containerd --property=LimitMEMLOCK, expect: infinity}

---
- name: Load the modules
  ansible.builtin.command:
    argv: "{{ ['modprobe', '--all'] + __gpu_rdma_work.details.load }}"
  changed_when: true
  when: "'load' in __gpu_rdma_work.steps"

- name: Add the Soft-RoCE port
  ansible.builtin.command:
    argv: "{{ __gpu_rdma_work.details.soft_roce_command }}"
  changed_when: true
  when: "'soft_roce_command' in __gpu_rdma_work.details"

- name: Let new pods lock unlimited memory
  when: "'memlock' in __gpu_rdma_work.steps"
  block:
    # First, so that a run which is cut short plans it again.
    - name: Have systemd read the runtime's new limit
      ansible.builtin.systemd_service:
        daemon_reload: true

    - name: Find the runtime's process
      ansible.builtin.command:
        argv: [pgrep, --exact, containerd|crio]
      register: __gpu_rdma_processes
      changed_when: false

    - name: Raise its limit
      ansible.builtin.command:
        argv: [prlimit, --pid, "{{ item }}", --memlock=unlimited]
      loop: "{{ __gpu_rdma_processes.stdout_lines | default([]) }}"
      changed_when: true

- name: Start the subnet manager
  ansible.builtin.systemd_service:
    name: opensm
    state: restarted # its package may have started it before there was a port
    enabled: true
  when: "'subnet-manager' in __gpu_rdma_work.steps"

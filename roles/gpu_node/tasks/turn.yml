---
- name: Take the host's turn
  block:
    - name: Take its steps
      ansible.builtin.import_tasks: steps.yml
  rescue:
    - name: Leave the reason on the node
      gpufleet.cluster.run_step:
        step: stop
        reason: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('') }}"

---
- name: Take the host's turn
  block:
    - name: Take its steps
      ansible.builtin.import_tasks: steps.yml
  rescue:
    - name: Leave the reason on the node
      gpufleet.cluster.run_step:
        step: stop
        reason: >-
          {{ ansible_failed_task.name }}:
          {{ 'Its message is hidden by no_log.' if ansible_failed_task.no_log else __gpu_node_why }}
      vars:
        __gpu_node_items: "{{ ansible_failed_result.results | default([]) | select('mapping') | select('failed') }}"
        __gpu_node_why: "{{ (__gpu_node_items | first | default(ansible_failed_result)).msg | default('') }}"
      register: __gpu_node_stop

    - name: Undo the first hook on a node that is given back unchanged
      ansible.builtin.include_tasks: steps/after.yml
      when: __gpu_node_stop.undoes_hook

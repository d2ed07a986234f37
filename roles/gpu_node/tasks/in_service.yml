---
# For a host whose change disturbs no pod. The others have their turn in the roll, in change.yml.
- name: Change the host
  block:
    - name: Make sure that the GPUs are still unused
      gpufleet.cluster.gpu_roll:
        state: out
      when: __gpu_node_planned.node is not none and __gpu_survey.survey.needs_idle_gpus

    - name: Do the work
      ansible.builtin.import_tasks: parts.yml

    - name: Read the result
      gpufleet.cluster.gpu_survey:
        again: true
  rescue:
    - name: Stop
      gpufleet.cluster.gpu_stop:
        msg: >-
          {{ inventory_hostname }} stopped at the task "{{ ansible_failed_task.name }}", with the error above.
          Fix the cause, and run again.

---
# One node's turn in the roll.
- name: Change the node
  block:
    - name: Wait for the package locks while the node still serves
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: package_locks
      when: >-
        (__gpu_node_work.driver.steps | list + __gpu_node_work.toolkit.steps | list) | intersect(['install', 'hold'])
        | length > 0

    - name: Do what the playbook can while the node still serves
      ansible.builtin.include_role:
        name: gpufleet.cluster.{{ __gpu_node_planned.extra.first_tasks.role }}
        tasks_from: "{{ __gpu_node_planned.extra.first_tasks.file }}"
      when: __gpu_node_planned.extra.first_tasks | default(none) is not none and not ansible_check_mode

    - name: Run gpu_roll_before
      ansible.builtin.include_tasks: "{{ __gpu_node_hooks.before }}"
      when: __gpu_node_hooks.before is not none and __gpu_node_maintenance != 'ends'

    - name: Cordon the node
      gpufleet.cluster.gpu_roll:
        state: cordoned
      throttle: 1 # two hosts at once could both take the last place that gpu_roll_batch leaves

    - name: Free the GPUs
      gpufleet.cluster.gpu_roll:
        state: out
      register: __gpu_node_freed

    - name: Do the work
      when: __gpu_node_freed.busy is undefined
      block:
        - name: Change the driver, the toolkit and MIG
          ansible.builtin.import_tasks: parts.yml

        - name: Do the playbook's own work
          ansible.builtin.include_role:
            name: gpufleet.cluster.{{ __gpu_node_planned.extra.tasks.role }}
            tasks_from: "{{ __gpu_node_planned.extra.tasks.file }}"
          when: __gpu_node_has_own_tasks and not ansible_check_mode

        - name: Read the result
          gpufleet.cluster.gpu_survey:
            again: true
          when: __gpu_survey.survey.steps | length > 0 or __gpu_node_has_own_tasks

    - name: Keep the node out for maintenance
      gpufleet.cluster.gpu_roll:
        state: kept
      when: __gpu_node_stays_out

    - name: Put the node back into service
      when: not __gpu_node_stays_out
      block:
        - name: Start the plugin
          gpufleet.cluster.gpu_roll:
            state: assigned
          when: __gpu_node_is_changed and __gpu_node_planned.has_plugin

        - name: Validate the node
          gpufleet.cluster.gpu_validate:
            rolling: true
          when: __gpu_node_is_changed and __gpu_node_planned.has_plugin and not __gpu_node_is_repaired

        # Before the node is back, so that a run which is killed here or whose hook fails runs the hook again.
        - name: Run gpu_roll_after
          ansible.builtin.include_tasks: "{{ __gpu_node_hooks.after }}"
          when: __gpu_node_hooks.after is not none

        - name: Uncordon the node
          gpufleet.cluster.gpu_roll:
            state: in
          when: __gpu_node_is_changed
  rescue:
    - name: Leave the reason on the node
      gpufleet.cluster.gpu_roll:
        state: stopped
        reason: "{{ ansible_failed_task.name }}: {{ ansible_failed_result.msg | default('') }}"
      register: __gpu_node_stopped

    - name: Stop
      gpufleet.cluster.gpu_stop:
        msg: >-
          {{ inventory_hostname }} stopped at the task "{{ ansible_failed_task.name }}", with the error above.
          {{ __gpu_node_stopped.outcome | default('Fix the cause, and run again.') }}

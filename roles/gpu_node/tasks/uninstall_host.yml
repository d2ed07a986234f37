---
- name: Undo the host's changes
  vars:
    __gpu_node_removal: "{{ __gpu_node_host.removal }}"
  block:
    - name: Turn MIG off
      gpufleet.cluster.mig_layout:
        layouts: "{{ __gpu_node_removal.layouts }}"
        allow_disruption: true
      # In a preview the plugin still holds the cards.
      when: "'mig' in __gpu_node_removal.steps and not ansible_check_mode"

    - name: Take the handler out of the runtime
      gpufleet.cluster.container_runtime:
        state: absent
      when: "'runtime' in __gpu_node_removal.steps"

    - name: Release the holds
      gpufleet.cluster.package_holds:
        part: "{{ item }}"
        state: released
      loop: "{{ __gpu_node_removal.holds }}"

    - name: Unload the driver
      ansible.builtin.include_role:
        name: gpufleet.cluster.nvidia_driver
        tasks_from: unload
      when: "'modules' in __gpu_node_removal.steps and not ansible_check_mode"

    - name: Remove the packages
      gpufleet.cluster.package_removal:
      when: "'packages' in __gpu_node_removal.steps"

    - name: Remove the files
      gpufleet.cluster.managed_files:
        absent: "{{ __gpu_node_removal.files }}"

    - name: Reset the node, and delete its Node
      gpufleet.cluster.run_step:
        step: reset-node
      when: __gpu_node_host.leaves_cluster

    - name: Read the result
      gpufleet.cluster.run_step:
        step: read

---
- name: Change the hosts that stay in service
  ansible.builtin.include_tasks: change.yml
  when:
    - inventory_hostname in __gpu_plan.hosts
    - __gpu_survey.survey.steps | length > 0
    - not __gpu_node_planned.rolls

- name: Install the device plugin
  ansible.builtin.import_role:
    name: gpufleet.cluster.nvidia_device_plugin
    tasks_from: apply
  when: "'plugin' in __gpu_tags"

- name: Line up the hosts that go out of service
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: line_up

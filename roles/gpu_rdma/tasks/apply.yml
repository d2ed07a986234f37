---
- name: Preview RDMA's changes
  ansible.builtin.debug:
    msg: "{{ __gpu_rdma_work.steps.values() | list }}"
  changed_when: true
  when: ansible_check_mode

- name: Install the packages
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: packages
  vars:
    __gpu_part: rdma
    __gpu_part_work: "{{ __gpu_rdma_work }}"
  when: not ansible_check_mode

- name: Write the settings for every boot
  gpufleet.cluster.managed_files:
    files: "{{ __gpu_rdma_work.files }}"
    links: "{{ __gpu_rdma_work.details.links | default({}) }}"
  when: "'files' in __gpu_rdma_work.steps or 'soft-roce' in __gpu_rdma_work.steps"

- name: Put them into service
  ansible.builtin.include_tasks: activate.yml
  when: not ansible_check_mode

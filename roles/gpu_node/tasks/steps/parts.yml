---
- name: Toolkit
  ansible.builtin.include_role:
    name: gpufleet.cluster.nvidia_container_toolkit
    tasks_from: apply
  when: __gpu_node_host.work.toolkit.steps | length > 0

- name: Driver
  ansible.builtin.include_role:
    name: gpufleet.cluster.nvidia_driver
    tasks_from: apply
  when: __gpu_node_host.work.driver.steps | length > 0

- name: MIG
  ansible.builtin.include_role:
    name: gpufleet.cluster.nvidia_mig
    tasks_from: apply
  when: __gpu_node_host.work.mig.steps | length > 0

- name: RDMA
  ansible.builtin.include_role:
    name: gpufleet.cluster.gpu_rdma
    tasks_from: apply
  when: __gpu_node_host.work.rdma.steps | length > 0

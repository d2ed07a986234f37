---
- name: Read each host's intent
  hosts: all
  gather_facts: false
  tags: probe
  tasks:
    - name: Open a run that contacts no host
      gpufleet.cluster.run_step: {step: open, goal: validate, tags: [every-node]}
      run_once: true

    - name: Read it
      gpufleet.cluster.gpu_survey:

    - name: Save it
      save_settings:

# With --tags probe, Ansible checks each role's argument spec and runs none of its tasks.
- name: Use each role alone
  hosts: all:&alone
  gather_facts: false
  roles:
    - gpufleet.cluster.dcgm_exporter
    - gpufleet.cluster.gpu_fit
    - gpufleet.cluster.gpu_node
    - gpufleet.cluster.gpu_validate
    - gpufleet.cluster.kubeadm_cluster
    - gpufleet.cluster.nvidia_container_toolkit
    - gpufleet.cluster.nvidia_device_plugin
    - gpufleet.cluster.nvidia_dra_driver
    - gpufleet.cluster.nvidia_driver
    - gpufleet.cluster.nvidia_mig

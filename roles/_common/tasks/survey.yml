---
- name: Read the node's intent and facts
  gpufleet.cluster.gpu_survey:
    parts: "{{ __gpu_parts }}"
    probe: "{{ __gpu_probes | default(false) }}"
    tolerate_failure: "{{ __gpu_tolerates_failure | default(false) }}"
    brief: true
  register: __gpu_survey

- name: Find the cluster
  ansible.builtin.import_tasks: kubeconfig.yml
  when: __gpu_parts == [] or __gpu_uses_cluster

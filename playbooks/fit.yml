---
- name: Look for room on the cluster
  # No host is contacted. The first one only lends its variables, since an inventory may hold gpu_kubeconfig.
  hosts: "{{ ['gpu_nodes', 'all'] | select('in', groups) | list + ['localhost'] }}"
  gather_facts: false
  strategy: linear
  run_once: true
  roles:
    - gpufleet.cluster.gpu_fit

- name: Give the verdict
  ansible.builtin.import_playbook: verdict.yml
  vars:
    __gpu_playbook: fit

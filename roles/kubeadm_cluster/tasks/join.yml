---
- name: Make a token that lasts ten minutes
  ansible.builtin.command:
    argv: [kubeadm, token, create, --ttl, 10m, --print-join-command]
  environment: "{{ __kubeadm_cluster_no_proxy }}"
  delegate_to: "{{ __kubeadm_cluster_first }}"
  run_once: true
  no_log: true
  changed_when: true
  register: __kubeadm_cluster_invitation

- name: Join the cluster
  gpufleet.cluster.kubeadm_step:
    step: join
  when: "'join' in __kubeadm_cluster_work.steps"

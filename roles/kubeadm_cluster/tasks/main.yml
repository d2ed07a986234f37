---
- name: Require a control plane
  ansible.builtin.assert:
    that: groups.control_plane | default([]) | length > 0
    fail_msg: A new cluster needs a control plane. Name one host in the group control_plane.
    quiet: true
  run_once: true

- name: Read the control plane
  gpufleet.cluster.kubeadm_facts:
  delegate_to: "{{ __kubeadm_cluster_first }}"
  run_once: true
  register: __kubeadm_cluster_head

- name: Work out what the host needs
  gpufleet.cluster.kubeadm_plan:
    scope: host
  environment: "{{ __kubeadm_cluster_proxies }}"
  check_mode: false # it only reads, and a preview must try the download of the pod network too
  register: __kubeadm_cluster_member

- name: Plan the cluster
  gpufleet.cluster.kubeadm_plan:
    scope: cluster
  run_once: true
  register: __kubeadm_cluster_plan

- name: Form the cluster
  ansible.builtin.include_tasks: form.yml
  when: __kubeadm_cluster_plan.has_work and not ansible_check_mode

- name: Keep the hosts that are not nodes yet out of the rest of a preview
  ansible.builtin.add_host:
    name: "{{ item }}"
    groups: gpufleet_pending
  loop: "{{ __kubeadm_cluster_plan.pending if ansible_check_mode else [] }}"
  changed_when: false

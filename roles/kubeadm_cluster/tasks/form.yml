---
- name: Keep swap off
  ansible.builtin.include_tasks: swap.yml
  when: "'swap' in __kubeadm_cluster_work.steps or 'swap-at-boot' in __kubeadm_cluster_work.steps"

- name: Prepare the host
  ansible.builtin.include_tasks: prepare.yml
  when: "'runtime' in __kubeadm_cluster_work.steps"

- name: Start the cluster
  gpufleet.cluster.kubeadm_step:
    step: init
  any_errors_fatal: true
  when: "'init' in __kubeadm_cluster_work.steps"

- name: Give the cluster its pod network
  gpufleet.cluster.kubeadm_step:
    step: network
  environment: "{{ __kubeadm_cluster_proxies }}"
  any_errors_fatal: true
  when: "'network' in __kubeadm_cluster_work.steps"

- name: Save the kubeconfig
  gpufleet.cluster.kubeadm_step:
    step: kubeconfig
  delegate_to: "{{ __kubeadm_cluster_first }}"
  run_once: true
  when: __kubeadm_cluster_plan.needs_kubeconfig

- name: Join the other hosts
  ansible.builtin.include_tasks: join.yml
  when: __kubeadm_cluster_plan.joining | length > 0

- name: Wait until the node is Ready
  ansible.builtin.command:
    argv: "{{ __kubeadm_cluster_kubectl + ['wait', '--for=condition=Ready', '--timeout=5m', 'node', __kubeadm_cluster_member.name] }}"
  environment: "{{ __kubeadm_cluster_no_proxy }}"
  delegate_to: "{{ __kubeadm_cluster_first }}"
  changed_when: false
  when: "'runtime' in __kubeadm_cluster_work.steps and __kubeadm_cluster_plan.has_network"

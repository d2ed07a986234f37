---
- name: Borrow the control plane's kubeconfig
  gpufleet.cluster.gpu_kubeconfig:
  delegate_to: "{{ __gpu_control_plane | first | default(inventory_hostname) }}"
  become: true
  run_once: true
  register: __gpu_kubeconfig
  when:
    - __gpu_control_plane | length > 0
    - not (gpu_kubeconfig | default('') or gpu_kube_context | default('') or lookup('ansible.builtin.env', 'KUBECONFIG'))

---
- name: Borrow the control plane's kubeconfig
  gpufleet.cluster.gpu_kubeconfig:
    required: "{{ __gpu_may_lack_cluster is undefined }}"
  delegate_to: "{{ __gpu_control_plane | first | default(inventory_hostname) }}"
  become: true
  run_once: true
  register: __gpu_kubeconfig
  when:
    - __gpu_control_plane | length > 0
    - not (gpu_kubeconfig | default('') or gpu_kube_context | default('') or lookup('ansible.builtin.env', 'KUBECONFIG'))
  vars:
    # Those of this collection, Kubespray and k3s-ansible.
    __gpu_control_plane: >-
      {{ groups.control_plane | default([]) + groups.kube_control_plane | default([])
         + (groups.server | default([]) if groups.k3s_cluster is defined else []) }}

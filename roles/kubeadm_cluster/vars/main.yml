---
__kubeadm_cluster_work: "{{ __kubeadm_cluster_member.work }}"
__kubeadm_cluster_first: "{{ groups.control_plane | default([]) | first | default(inventory_hostname) }}"
__kubeadm_cluster_kubectl: [kubectl, --kubeconfig, /etc/kubernetes/admin.conf]
# For downloads. With no gpu_proxy, the node's own environment counts.
__kubeadm_cluster_proxy: "{{ gpu_proxy | default('', true) | trim }}"
__kubeadm_cluster_proxies: >-
  {{ {'http_proxy': __kubeadm_cluster_proxy, 'https_proxy': __kubeadm_cluster_proxy, 'no_proxy': gpu_no_proxy | default('', true)}
     if __kubeadm_cluster_proxy else {} }}
# For calls to the API server.
__kubeadm_cluster_no_proxy: {no_proxy: "*", NO_PROXY: "*"}

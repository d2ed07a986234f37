---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.

# Have `site.yml` first make this host a node. Set it for all hosts of the cluster.
kubeadm_cluster_enabled: false

# The cluster's version, like `"1.35"` or `"1.35.2"`. `site.yml` upgrades an older cluster to it. Unset, a new cluster
# gets 1.35, and no cluster is upgraded.
# kubeadm_cluster_version:

# The folder on the controller for the control plane's backups. Unset means `~/.local/state/gpufleet/backups`.
# kubeadm_cluster_backups:

# Where the cluster's kubeconfig is saved on the controller. Another cluster's file is never overwritten.
kubeadm_cluster_kubeconfig: ~/.kube/gpufleet-cluster.yml

# The API server's address in the saved kubeconfig. Unset means `kubeadm_cluster_endpoint`, or else the address by which
# Ansible reaches the control plane.
# kubeadm_cluster_api_address:

# A DNS name or a load balancer by which the nodes reach a new cluster's API server, as `HOST` or `HOST:PORT`. It must
# lead to the control plane before the run. Unset means the control plane's own address.
# kubeadm_cluster_endpoint:

# The pod network's manifest, as a URL or a path on the control plane; or `none`. It is applied once.
kubeadm_cluster_network: https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml

# The range of the pods' addresses.
kubeadm_cluster_pod_subnet: 10.244.0.0/16

# The cgroup driver of kubelet and containerd, `systemd` or `cgroupfs`.
kubeadm_cluster_cgroup_driver: systemd

# Further fields of kubeadm's documents, by kind, such as `ClusterConfiguration` or `JoinConfiguration`.
kubeadm_cluster_config: {}

# Further settings of containerd's CRI plugin.
kubeadm_cluster_containerd_settings: {}

# Say that you have opened the host's firewalld or ufw for Kubernetes. Otherwise an active one is refused.
kubeadm_cluster_firewall_is_open: false

# The folder that holds Kubernetes's package repositories, such as `v1.35/deb`, or a mirror of it.
kubeadm_cluster_repository: 'https://pkgs.k8s.io/core:/stable:'

# The registry of Kubernetes's own images.
kubeadm_cluster_image_repository: registry.k8s.io

# Image archives on the host to load first, for a site with no registry. Wildcards work.
kubeadm_cluster_image_archives: []

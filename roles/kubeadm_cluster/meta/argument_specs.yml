---
argument_specs:
  main:
    short_description: Make a kubeadm cluster of the host in control_plane and the others
    description:
      - >-
        The role never resets or restarts a host that is a node already, and refuses one that belongs to another cluster.
    examples: |
      - name: Form the cluster
        hosts: all
        become: true
        gather_facts: false
        roles:
          - role: gpufleet.cluster.kubeadm_cluster
    options:
      kubeadm_cluster_enabled:
        description: Have `site.yml` first make this host a node. Set it for all hosts of the cluster.
        type: bool
        default: false
      kubeadm_cluster_version:
        description: >-
          The cluster's version, like `"1.35"` or `"1.35.2"`. `site.yml` upgrades an older cluster to it.
          Unset, a new cluster gets 1.35, and no cluster is upgraded.
        type: str
      kubeadm_cluster_backups:
        description: >-
          The folder on the controller for the control plane's backups.
          Unset means `~/.local/state/gpufleet/backups`.
        type: str
      kubeadm_cluster_kubeconfig:
        description: Where the cluster's kubeconfig is saved on the controller. Another cluster's file is never overwritten.
        type: path
        default: ~/.kube/gpufleet-cluster.yml
      kubeadm_cluster_api_address:
        description: >-
          The API server's address in the saved kubeconfig. Unset means `kubeadm_cluster_endpoint`, or else the address
          by which Ansible reaches the control plane.
        type: str
      kubeadm_cluster_endpoint:
        description: >-
          A DNS name or a load balancer by which the nodes reach a new cluster's API server, as `HOST` or `HOST:PORT`.
          It must lead to the control plane before the run. Unset means the control plane's own address.
        type: str
      kubeadm_cluster_network:
        description: The pod network's manifest, as a URL or a path on the control plane; or `none`. It is applied once.
        type: str
        default: https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml
      kubeadm_cluster_pod_subnet:
        description: The range of the pods' addresses.
        type: str
        default: 10.244.0.0/16
      kubeadm_cluster_cgroup_driver:
        description: The cgroup driver of kubelet and containerd, `systemd` or `cgroupfs`.
        type: str
        default: systemd
      kubeadm_cluster_config:
        description: Further fields of kubeadm's documents, by kind, such as `ClusterConfiguration` or `JoinConfiguration`.
        type: dict
        default: {}
      kubeadm_cluster_containerd_settings:
        description: Further settings of containerd's CRI plugin.
        type: dict
        default: {}
      kubeadm_cluster_firewall_is_open:
        description: Say that you have opened the host's firewalld or ufw for Kubernetes. Otherwise an active one is refused.
        type: bool
        default: false
      kubeadm_cluster_repository:
        description: The folder that holds Kubernetes's package repositories, such as `v1.35/deb`, or a mirror of it.
        type: str
        default: "https://pkgs.k8s.io/core:/stable:"
      kubeadm_cluster_image_repository:
        description: The registry of Kubernetes's own images.
        type: str
        default: registry.k8s.io
      kubeadm_cluster_image_archives:
        description: Image archives on the host to load first, for a site with no registry. Wildcards work.
        type: list
        elements: str
        default: []

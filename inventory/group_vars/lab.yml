---
# All that sets the lab apart: how to reach it, and the mirrors that an air-gapped site would also name.
ansible_host: 127.0.0.1
ansible_user: root
ansible_python_interpreter: /usr/bin/python3
ansible_pipelining: true
ansible_ssh_private_key_file: /var/lib/gpufleet-lab/id_ed25519
ansible_ssh_common_args: -o UserKnownHostsFile=/var/lib/gpufleet-lab/known_hosts
gpu_kubeconfig: /var/lib/gpufleet-lab/kubeconfig

nvidia_driver_repository: http://mirror.lab/compute/cuda/repos
nvidia_driver_epel_repository: http://mirror.lab/epel
nvidia_container_toolkit_repository: http://mirror.lab/libnvidia-container/stable/deb/$(ARCH)
nvidia_container_toolkit_rpm_repository: http://mirror.lab/libnvidia-container/stable/rpm/$basearch
nvidia_container_toolkit_key_url: http://mirror.lab/libnvidia-container/gpgkey
nvidia_device_plugin_chart_repository: http://127.0.0.1:28080/charts
nvidia_device_plugin_helm_url: http://127.0.0.1:28080/helm/helm.tar.gz
nvidia_device_plugin_helm_checksum: http://127.0.0.1:28080/helm/helm.tar.gz.sha256
nvidia_device_plugin_image: registry.lab/standin:1
nvidia_device_plugin_nfd_image: registry.lab/standin-nfd:1
gpu_validate_smoke_image: registry.lab/standin:1
gpu_validate_timeout: 90
gpu_rdma_plugin_image: registry.lab/standin:1
gpu_job_test_image: 127.0.0.1:5000/pytorch:1 # the lab builds it when a node first pulls it
gpu_job_test_on_cpu: true
gpu_job_test_seconds: 2
nvidia_dra_driver_chart: dra-driver-nvidia-gpu
nvidia_dra_driver_chart_repository: http://127.0.0.1:28080/charts
nvidia_dra_driver_image: registry.lab/standin:1
dcgm_exporter_chart_repository: http://127.0.0.1:28080/charts
dcgm_exporter_image: registry.lab/standin:1

# How the lab's cluster is formed. Its nodes are containers on a small machine, with no registry.
kubeadm_cluster_version: 1.34.3
kubeadm_cluster_kubeconfig: /var/lib/gpufleet-lab/kubeconfig
kubeadm_cluster_repository: http://mirror.lab/kubernetes
kubeadm_cluster_network: http://mirror.lab/network.yml
kubeadm_cluster_pod_subnet: 10.78.0.0/16
kubeadm_cluster_cgroup_driver: cgroupfs
kubeadm_cluster_image_repository: registry.lab
kubeadm_cluster_image_archives: "{{ ['/opt/images/all/*'] + (['/opt/images/control-plane/*'] if 'control_plane' in group_names else []) }}"
kubeadm_cluster_containerd_settings: {restrict_oom_score_adj: true, disable_hugetlb_controller: true, disable_apparmor: true}
kubeadm_cluster_config:
  InitConfiguration:
    localAPIEndpoint: {bindPort: 26443}
    nodeRegistration: &registration
      imagePullPolicy: Never
      ignorePreflightErrors: [SystemVerification] # it judges the kernel, which is the host's
    patches: {directory: /etc/kubernetes/patches}
    skipPhases: [addon/coredns]
  JoinConfiguration:
    nodeRegistration: *registration
  ClusterConfiguration:
    clusterName: gpufleet-lab
    apiServer: {certSANs: [127.0.0.1]}
    etcd: {local: {imageTag: v3.4.16, extraArgs: [{name: unsafe-no-fsync, value: "true"}]}}
    controllerManager: &alone {extraArgs: [{name: leader-elect, value: "false"}]}
    scheduler: *alone
  KubeletConfiguration:
    failCgroupV1: false
    failSwapOn: false
    oomScoreAdj: 0
    evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
    imageGCHighThresholdPercent: 100
    nodeStatusUpdateFrequency: 2s
  KubeProxyConfiguration:
    oomScoreAdj: 0
    conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}

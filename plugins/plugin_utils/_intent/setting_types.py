"""The collection's variables as types. A test holds them against the roles' argument specs."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._base.values import Document


class ClusterSettings(TypedDict):
    """A cluster has one value of each, so hosts that differ are refused. Code that runs once sees only these."""

    dcgm_exporter_enabled: bool | None
    dcgm_exporter_version: str
    dcgm_exporter_chart: str
    dcgm_exporter_chart_repository: str
    dcgm_exporter_image: str | None
    dcgm_exporter_values: Document
    gpu_change_log: object
    gpu_change_reason: str | None
    gpu_collect_anonymous: bool
    gpu_collect_bug_report: bool
    gpu_collect_output: str | None
    gpu_discover_output: str | None
    gpu_fail_on_drift: bool
    gpu_fit_manifest: str | None
    gpu_fit_pod: str | None
    gpu_fit_required: bool
    gpu_burn_in_dcgm_level: int | None
    gpu_burn_in_install_dcgm: bool
    gpu_burn_in_timeout: int
    gpu_job_test_env: Document
    gpu_job_test_image: str | None
    gpu_job_test_namespace: str
    gpu_job_test_on_cpu: bool
    gpu_job_test_pod: Document
    gpu_job_test_seconds: int
    gpu_job_test_timeout: int
    gpu_kubeconfig: str | None
    gpu_kube_context: str | None
    gpu_maintenance: str | None
    gpu_maintenance_if_needed: bool
    gpu_maintenance_reason: str | None
    gpu_plan_report_json: str | None
    gpu_rdma_plugin_image: str
    gpu_repair_burn_in: bool
    gpu_repair_max_sick_percent: int
    gpu_repair_repeat_days: int
    gpu_roll_batch: int
    gpu_roll_job_test: bool
    gpu_roll_max_together: int
    gpu_roll_until: object
    gpu_skip_unconsented: bool
    gpu_claim_timeout: int
    gpu_validate_bundle: str | None
    gpu_validate_cluster: bool
    gpu_validate_timeout: int
    gpu_validate_report_json: str | None
    gpu_validate_report_junit: str | None
    gpu_validate_report_html: str | None
    gpu_validate_report_metrics: str | None
    gpu_validate_smoke_test: bool
    gpu_validate_smoke_image: str | None
    gpu_validate_smoke_command: list[str] | None
    gpu_validate_smoke_namespace: str
    nvidia_device_plugin_version: str
    nvidia_device_plugin_chart: str
    nvidia_device_plugin_chart_repository: str
    nvidia_device_plugin_namespace: str
    nvidia_device_plugin_release: str
    nvidia_device_plugin_take_over: bool
    nvidia_device_plugin_nfd: str
    nvidia_device_plugin_image: str | None
    nvidia_device_plugin_gfd_image: str | None
    nvidia_device_plugin_nfd_image: str | None
    nvidia_device_plugin_values: Document
    nvidia_device_plugin_helm_url: str | None
    nvidia_device_plugin_helm_checksum: str | None
    nvidia_dra_driver_version: str
    nvidia_dra_driver_chart: str
    nvidia_dra_driver_chart_repository: str | None
    nvidia_dra_driver_image: str | None
    nvidia_dra_driver_values: Document


class HostSettings(TypedDict):
    """Each host may have its own. Code that runs once finds those that it needs in each host's survey."""

    gpu_stack: str
    gpu_replicas: object
    gpu_sharing: str
    gpu_mig: object
    gpu_mig_strategy: str | None
    gpu_count: object
    gpu_allow_disruption: bool
    gpu_isolation: bool | None
    gpu_cdi: bool | None
    gpu_rdma: bool
    gpu_rdma_subnet_manager: bool
    gpu_rdma_soft_roce: str | None
    gpu_proxy: str | None
    gpu_no_proxy: str | None
    gpu_node_name: str | None
    gpu_out_of_service: object
    gpu_drain: str
    gpu_drain_timeout: int
    gpu_roll_before: str | None
    gpu_roll_after: str | None
    gpu_reboot_timeout: int
    gpu_smi_timeout: int
    gpu_uninstall_packages: bool
    gpu_uninstall_leave_cluster: bool
    gpu_validate_ssh: bool
    kubeadm_cluster_enabled: bool
    kubeadm_cluster_version: str | None
    kubeadm_cluster_backups: str | None
    kubeadm_cluster_kubeconfig: str
    kubeadm_cluster_api_address: str | None
    kubeadm_cluster_endpoint: str | None
    kubeadm_cluster_network: str
    kubeadm_cluster_firewall_is_open: bool
    kubeadm_cluster_pod_subnet: str
    kubeadm_cluster_cgroup_driver: str
    kubeadm_cluster_config: Document
    kubeadm_cluster_containerd_settings: Document
    kubeadm_cluster_repository: str
    kubeadm_cluster_image_repository: str
    kubeadm_cluster_image_archives: list[str]
    nvidia_container_toolkit_version: str | None
    nvidia_container_toolkit_repository: str
    nvidia_container_toolkit_rpm_repository: str
    nvidia_container_toolkit_key_url: str
    nvidia_container_toolkit_default_runtime: bool | None
    nvidia_device_plugin_rename_by_default: bool
    nvidia_device_plugin_fail_requests_greater_than_one: bool | None
    nvidia_device_plugin_config: object
    nvidia_device_plugin_config_file: str | None
    nvidia_device_plugin_config_key: str | None
    nvidia_device_plugin_gate: bool
    nvidia_driver_source: str | None
    nvidia_driver_branch: object
    nvidia_driver_version: str | None
    nvidia_driver_modules: str | None
    nvidia_driver_adopt: bool
    nvidia_driver_module_options: Document
    nvidia_driver_compute_mode: object
    nvidia_driver_power_limit: object
    nvidia_driver_fabric_manager: bool
    nvidia_driver_unattended_kernels: bool
    nvidia_driver_signing_key: str | None
    nvidia_driver_signing_certificate: str | None
    nvidia_driver_repository: str
    nvidia_driver_epel_repository: str
    nvidia_mig_config_file: str | None


class Settings(ClusterSettings, HostSettings):
    """All that one host sees."""


FLEET_WIDE = tuple(ClusterSettings.__annotations__)

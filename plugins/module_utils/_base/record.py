"""The node record: all that gpu_facts reads of a node. It is plain JSON, and a public format."""

from __future__ import annotations

from typing import Literal, TypedDict

DriverState = Literal["working", "absent", "not-loaded", "mismatch", "hung", "broken"]
CudaState = Literal["working", "absent", "hung", "failed", "unknown"]
FabricHealth = Literal["healthy", "degraded", "unhealthy"]
FabricKind = Literal["nvswitch", "nvlink5", "imex"]
SecureBoot = Literal["off", "on", "enrolled"]


class PciCard(TypedDict):
    bus_id: str
    pci_device: str
    pci_class: str
    driver: str | None  # the kernel driver that is bound to it
    answers: bool
    slot_width: int | None
    subsystem: str | None  # its subsystem id, where that is one of NVIDIA's
    boot_vga: bool | None  # whether the firmware shows its console on this card


class MigProfile(TypedDict):
    name: str
    size: int
    starts: list[int]
    most: int
    id: int


class MigInstance(TypedDict):
    id: int
    profile: str
    start: int
    size: int
    computes: dict[int, int]


class MigDevice(TypedDict, total=False):
    """One that is only planned, or known from labels, has just its profile."""

    profile: str | None
    gi: int | None
    ci: int | None
    memory_mib: int | None
    multiprocessors: int | None
    engines: dict[str, int | None]
    slices_gi: int
    slices_ci: int


class PowerLimits(TypedDict):
    """In watts."""

    limit: int | None
    default: int | None
    min: int | None
    max: int | None


class FabricLink(TypedDict):
    state: str | None
    status: str | None
    health: FabricHealth | None


class NvLink(TypedDict):
    link: int
    gb_per_second: float


class NvLinks(TypedDict):
    """Both are empty where all links are inactive, as nvidia-smi then does not number them."""

    up: list[NvLink]
    down: list[int]


class EccCounts(TypedDict):
    volatile: int
    aggregate: int


class LinkWidth(TypedDict):
    current: int | None
    max: int | None


class Health(TypedDict):
    uncorrectable_ecc: EccCounts
    memory_failures: list[str]
    pending_repairs: list[str]
    pending_modes: list[str]
    recovery_action: str | None
    slowdowns: list[str]
    performance_state: str | None
    link_width: LinkWidth


class Process(TypedDict, total=False):
    """nvidia-smi's report alone gives no name and no pod."""

    pid: int | None
    memory_mib: int | None
    name: str
    pod_uid: str | None


class Gpu(TypedDict, total=False):
    """A GPU that the driver has. One that is known from the bus, from labels or from a user has only some keys."""

    index: int
    name: str | None
    uuid: str
    bus_id: str
    pci_device: str
    pci_class: str | None
    minor: int | None
    memory_mib: int | None  # None where the card reports no size, and absent where the report does not say
    compute_capability: str | None
    persistence_mode: bool | None
    compute_mode: str | None
    power: PowerLimits
    vbios: str | None
    pci_subsystem: str | None
    serial: str | None
    nvlinks: NvLinks | None  # None on a card that has none, and on a node with one GPU
    c2c: bool  # joined to the CPU by NVLink-C2C
    fabric: FabricLink
    fabric_cluster_uuid: str
    fabric_clique_id: int | None
    virtualization: str | None
    license_status: str | None  # of a vGPU
    mig_capable: bool
    mig_enabled: bool
    mig_pending: bool
    mig_devices: list[MigDevice]
    mig_instances: list[MigInstance]
    mig_profiles: list[MigProfile]
    health: Health
    utilization: int | None
    processes: list[Process]
    idle_samples: int


class DriverFacts(TypedDict):
    state: DriverState
    message: str
    loaded_version: str | None
    library_version: str | None
    root: str | None
    device_files: list[str]
    uvm_was_missing: bool  # before the driver was probed, which makes the file
    modules: Literal["open", "proprietary"] | None
    has_persistence_daemon: bool
    loaded_modules: list[str]


class CudaFacts(TypedDict):
    state: CudaState
    code: int | None
    message: str


class _Counted(TypedDict):
    bus_id: str
    code: int
    count: int


class Xid(_Counted, total=False):
    """These keys are there when the log's lines tell them."""

    is_fatal: bool
    links: list[int]  # the NVLinks; only those with a fatal error, if any had one


class _CurrentLog(TypedDict):
    xids: list[Xid]
    start_failures: list[str]
    open_modules_refused: bool


class KernelLog(_CurrentLog, total=False):
    earlier_xids: list[Xid]  # from before the card's last reset or the module's last load
    switch_errors: list[Xid]  # the SXids of NVLink switches


class VisibleDevices(TypedDict):
    variable: str
    file: str
    value: str


class CudaInstallation(TypedDict):
    variable: str
    file: str
    path: str
    exists: bool
    major: int | None
    uses_compat: bool


class EnvironmentFacts(TypedDict):
    visible_devices: VisibleDevices | None
    cuda_installations: list[CudaInstallation]


class FabricFacts(TypedDict):
    kind: FabricKind | None
    is_running: bool
    version: str | None
    has_umad: bool


class RdmaPort(TypedDict):
    name: str  # such as mlx5_0/1
    bus_id: str | None
    board: str
    firmware: str
    link_layer: str
    state: str
    physical_state: str
    gbit_per_second: float | None
    lanes: int | None
    is_beside_gpu: bool  # on the same PCIe switch
    manages_nvswitch: bool
    counters: dict[str, int]
    growth: dict[str, int]  # of those that grew


class RdmaFacts(TypedDict):
    ports: list[RdmaPort]
    has_peer_memory: bool
    uptime: int  # in seconds
    growth_seconds: int


class RdmaCard(TypedDict):
    bus_id: str
    vendor: str
    device: str
    interface: str | None


class RdmaSetup(TypedDict):
    cards: list[RdmaCard]
    adapters: list[str]  # such as mlx5_0
    interfaces: list[str]  # the host's own, without those of pods
    packages: list[str]
    has_ofed: bool
    modules: list[str]  # that are loaded
    is_exclusive: bool  # a card belongs to one network namespace
    can_lock_memory: bool  # a new pod, without limit; it is read only where there is an adapter
    runs_subnet_manager: bool


class ToolkitFacts(TypedDict):
    version: str | None
    runtime: str | None  # the path of nvidia-container-runtime
    settings: dict[str, str]


class _CommonHandlers(TypedDict):
    handlers: list[str]
    default: str | None
    cdi: bool | None  # None where the runtime has no CDI


class Handlers(_CommonHandlers, total=False):
    release: list[int]  # of a running containerd or CRI-O, such as [1, 7, 24]; empty if it does not say
    systemd_cgroup: bool  # of a running containerd
    cgroup_drivers: dict[str, str]  # of a plain containerd: systemd or cgroupfs, by handler
    runtime_path: str | None  # of a running CRI-O
    monitor_path: str | None


class _AnyRuntime(TypedDict):
    name: str | None
    handler: str
    live: Handlers | None
    configured: Handlers | None
    message: str  # why one of the two could not be read


class RuntimeFacts(_AnyRuntime, total=False):
    """These keys are there when a runtime is installed."""

    units: list[str]
    socket: str
    config: str
    kubelet_root: str


class KubeletFacts(TypedDict):
    is_running: bool
    checked_at: str  # by the node's clock, written as Kubernetes writes a time


class Package(TypedDict):
    version: str
    source: str
    held: bool
    configured: bool


class Identity(TypedDict):
    hostname: str
    distribution: str | None
    release: str | None
    architecture: str
    kernel: str
    python: str
    boot_id: str
    machine_id: str
    system_uuid: str


class Kernels(TypedDict):
    next_kernel: str
    is_kernel_pinned: bool  # the boot loader names it, and so would pass over a new one
    kernel_series: list[str]


class SystemFacts(Identity, Kernels):
    package_manager: str | None


class _Platform(TypedDict):
    secure_boot: SecureBoot
    enrolled_keys: list[str]  # under Secure Boot, the digests of the certificates that it trusts
    signing_key: str | None  # that of the one that DKMS signs with
    rejects_next_module: bool  # Secure Boot would not load the module that the next kernel has
    apt_faults: list[str]
    has_cuda_repository: bool
    initramfs_command: list[str] | None
    driver_owner: str | None
    module_options: dict[str, str]
    next_kernel_has_module: bool
    starts_desktop: bool
    resident_holders: list[str]  # display servers and daemons that keep a GPU open for as long as they run


class PlatformFacts(_Platform, total=False):
    kernel_has_module: bool  # the one that runs


class NodeRecord(TypedDict, total=False):
    """gpu_facts gives every key. A record from from_nvidia_smi, from labels or from a user may have only `gpus`."""

    gpus: list[Gpu]
    driver_version: str | None
    cuda_version: str | None
    machine: str
    pci: list[PciCard]
    driver: DriverFacts
    cuda: CudaFacts | None
    kernel_log: KernelLog | None
    environment: EnvironmentFacts
    fabric: FabricFacts
    rdma: RdmaFacts
    rdma_setup: RdmaSetup
    acs_redirects: list[str]  # the bus ids of PCIe switch ports
    toolkit: ToolkitFacts
    runtime: RuntimeFacts
    kubelet: KubeletFacts
    mig_at_boot: dict[str, str | dict[str, int]]  # layouts by bus id
    mig_boot_python: str | None  # the interpreter of the unit that restores them, if it can load its program
    is_virtual_machine: bool
    packages: dict[str, Package]
    own_packages: dict[str, list[str]]  # those that the collection installed, by part
    system: SystemFacts
    platform: PlatformFacts
    holders: list[str] | None
    files: dict[str, str]  # digests by path


def usable_cards(facts: NodeRecord) -> list[PciCard]:
    """Cards bound to vfio belong to virtual machines."""
    return [card for card in facts["pci"] if card["driver"] != "vfio-pci"]


def empty_gpus(gpus: list[Gpu]) -> list[Gpu]:
    return [gpu for gpu in gpus if gpu.get("mig_enabled") and not gpu.get("mig_devices")]

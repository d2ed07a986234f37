"""Compare a Kubernetes Node with what its hardware and its plugin config imply."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ....module_utils._base.errors import GpuError
from ....module_utils._base.record import Gpu, NodeRecord, empty_gpus
from ..._k8s.objects import KubeObject, describe_resources, gpu_resources, is_node_ready, labels_of, only_gpus
from ..._nvidia.capacity import expected_capacity, unshared_capacity
from ..._nvidia.devices import compute_gpus
from ..._nvidia.gfd_labels import MIG_COUNT_LABEL, GfdLabels
from ..._nvidia.labels import INVALID, expected_labels
from ..._nvidia.plugin_config import GPU, PREFIX, PluginConfig, Version
from ..finding import Finding, up_to_first_break
from .host import host_findings

VALID_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
# Without privileges or a mount, GFD cannot read these, and leaves them out or says unknown.
BEST_EFFORT_LABELS = (f"{PREFIX}vgpu.present", f"{PREFIX}gpu.mode", f"{PREFIX}gpu.machine")
READ_PLUGIN_LOG = "Read the log of the plugin's container in this node's plugin pod."
LOOK_FOR_XID = "Look for Xid errors in `dmesg`. Once the card is sound, delete the node's plugin pod."
READ_GFD_LOG = "Read the logs of this node's gpu-feature-discovery pod, and of NFD's master."


def node_findings(record: NodeRecord, node: KubeObject, config: PluginConfig, version: Version) -> list[Finding]:
    compute_gpus(record)  # refuses what is not a record
    return up_to_first_break(
        host_findings(record),
        kubelet_findings(record, node),
        capacity_findings(record, node, config, version),
        label_findings(record, node, config, version),
    )


def kubelet_findings(record: NodeRecord, node: KubeObject) -> Iterator[Finding]:
    advice = "Read `journalctl -u kubelet` on the node."
    if not is_node_ready(node):
        yield Finding("kubelet.not-ready", "the Node is not Ready", advice, "Ready", "NotReady")
    booted = record["system"].get("boot_id") if "system" in record else None
    reported = node.get("status", {}).get("nodeInfo", {}).get("bootID")
    if booted and reported and booted != reported:
        yield Finding("kubelet.stale", "the Node's status is from before the last boot", advice, booted, reported)


def capacity_findings(
    record: NodeRecord, node: KubeObject, config: PluginConfig, version: Version, plugin_runs: bool = False
) -> Iterator[Finding]:
    """Allocatable decides: a dead plugin's capacity lingers for five minutes, and a key at 0 for ever."""
    gpus, allocatable, capacity = (
        compute_gpus(record),
        gpu_resources(node, "allocatable"),
        gpu_resources(node, "capacity"),
    )
    try:
        expected = expected_capacity(record, config, version)
    except GpuError as error:
        kind = "mig.cannot-serve" if any(gpu.get("mig_enabled") for gpu in gpus) else "sharing.cannot-serve"
        yield Finding(kind, "the plugin cannot serve this node with its config", str(error), None, allocatable)
        return
    yield from _unusable_mig(gpus, config, expected)
    is_registered = all(capacity.get(name) == count for name, count in expected.items())
    if is_registered and allocatable == expected:
        return
    counts = f"expected {describe_resources(expected)}, allocatable {describe_resources(allocatable)}"
    is_short = all(count <= expected.get(name, 0) for name, count in allocatable.items())
    if is_registered and is_short and (allocatable or plugin_runs):
        missing = sum(expected.values()) - sum(allocatable.values())
        in_driver = f"{len(gpus)} GPUs in the driver, " if record.get("driver_version") else ""
        message = f"{in_driver}{counts}: the plugin marked {missing} unhealthy"
        yield Finding("health.unhealthy", message, LOOK_FOR_XID, expected, allocatable)
    elif not allocatable:
        yield Finding(
            "plugin.not-registered", f"{counts}: the plugin is not registered", READ_PLUGIN_LOG, expected, allocatable
        )
    elif allocatable == expected:
        yield Finding(
            "plugin.capacity-differs",
            f"{counts}, but capacity {describe_resources(capacity)}",
            READ_PLUGIN_LOG,
            expected,
            capacity,
        )
    elif allocatable == unshared_capacity(gpus, config.strategy, version):
        yield Finding(
            "sharing.not-applied", f"{counts}: sharing is not applied", READ_PLUGIN_LOG, expected, allocatable
        )
    else:
        advice = "Check which config the node's plugin reads, and that no second plugin runs there."
        yield Finding(
            "plugin.count-differs",
            f"{counts}: the plugin has another config or older devices",
            advice,
            expected,
            allocatable,
        )


def _unusable_mig(gpus: list[Gpu], config: PluginConfig, expected: Mapping[str, int]) -> Iterator[Finding]:
    if config.strategy == "none" and any(gpu.get("mig_enabled") for gpu in gpus):
        message = "the strategy none offers GPUs in MIG mode as whole ones"
        yield Finding("mig.strategy-none", message, "Set gpu_mig_strategy to mixed.", severity="warning")
    elif empty := empty_gpus(gpus):
        message = f"{len(empty)} of {len(gpus)} GPUs have MIG on and no instances, and offer nothing"
        yield Finding(
            "mig.no-instances",
            message,
            "Set gpu_mig to a layout, or to all-disabled.",
            severity="warning" if expected else "error",
        )


def label_findings(record: NodeRecord, node: KubeObject, config: PluginConfig, version: Version) -> Iterator[Finding]:
    found = labels_of(node)
    yield from invalid_layout_findings(node)
    try:
        choices = expected_labels(record, config, version)
    except GpuError as error:
        yield Finding("gfd.cannot-run", "GFD cannot run on this node with its config", str(error))
        return
    if len(choices) > 1:
        message = "the node mixes models, and GFD's gpu.* labels describe only one"
        yield Finding(
            "gfd.mixed-models", message, "Do not select this node by product, memory or count.", severity="warning"
        )
    expected = min(choices, key=lambda choice: len(_differences(choice, found)))
    yield from _wrong_labels(_differences(expected, found), found)
    for key, value in expected.items():
        if not VALID_LABEL_VALUE.fullmatch(value):
            message = f"Kubernetes cannot hold {value!r} as a label, so NFD drops {key}"
            yield Finding("gfd.label-invalid", message, "Select this node by another label.", value, None, "warning")


def invalid_layout_findings(node: KubeObject) -> Iterator[Finding]:
    if (product := labels_of(node).get(f"{PREFIX}gpu.product", "")).endswith(INVALID):
        advice = "Give every GPU the same instances, or use the mixed strategy."
        yield Finding("gfd.mig-invalid", f"GFD labels the node {product}", advice, "a valid product", product)


def registration_findings(allocatable: Mapping[str, int], capacity: Mapping[str, int]) -> Iterator[Finding]:
    """All that can be said when the cards or the config are unknown."""
    counts = f"capacity {describe_resources(capacity)}, allocatable {describe_resources(allocatable)}"
    if not capacity and not allocatable:
        yield Finding("plugin.not-registered", "the plugin runs and offers no GPU", READ_PLUGIN_LOG, "a GPU", {})
    elif not allocatable:
        message = f"{counts}: the plugin is not registered, or marked every device unhealthy"
        yield Finding("plugin.not-registered", message, READ_PLUGIN_LOG, "a GPU", allocatable)
    elif missing := sum(capacity.get(name, count) - count for name, count in allocatable.items()):
        message = f"{counts}: the plugin marked {missing} unhealthy"
        yield Finding("health.unhealthy", message, LOOK_FOR_XID, capacity, allocatable)


def too_few_findings(allocatable: Mapping[str, int], cards: int | None) -> Iterator[Finding]:
    """However a plugin divides them, each card gives at least one device."""
    if cards and 0 < sum(only_gpus(allocatable).values()) < cards:
        message = f"the node has {cards} cards, and offers only {describe_resources(allocatable)}"
        advice = "Run nvidia-smi and `dmesg | grep NVRM` on the node. If it has every card, restart its device plugin."
        yield Finding("plugin.count-differs", message, advice, cards, allocatable)


def labelled_findings(
    record: NodeRecord | None,
    node: KubeObject,
    config: PluginConfig | None,
    version: Version,
    cards: int | None,
    has_gfd: bool,
) -> Iterator[Finding]:
    """For a record that was made from GFD's labels, which can only be held against the config and the resources."""
    allocatable, capacity = gpu_resources(node, "allocatable"), gpu_resources(node, "capacity")
    if record is None or config is None or not has_gfd:
        yield from registration_findings(allocatable, capacity)
        yield from too_few_findings(allocatable, cards)
        if record is None and has_gfd:
            yield Finding("gfd.labels-missing", "GFD's labels are missing", READ_GFD_LOG, "a count of GPUs", None)
        elif not has_gfd:
            message = "with neither nvidia-smi nor GFD to count the cards, the counts were not predicted"
            yield Finding("gfd.not-installed", message, "Validate over SSH, or install GFD.", severity="warning")
        return
    found = labels_of(node)
    with suppress(GpuError):  # capacity_findings says why
        shares = {
            key: value
            for key, value in expected_labels(record, config, version)[0].items()
            if key.endswith(".replicas")
        }
        yield from _wrong_labels({key: value for key, value in shares.items() if found.get(key) != value}, found)
    for finding in capacity_findings(record, node, config, version, plugin_runs=True):
        if not _may_mix_models(finding, config):
            yield finding
            continue
        yield from registration_findings(allocatable, capacity)
        message = (
            f"the node offers {describe_resources(finding.found)}, more than its labels imply, so it may mix models"
        )
        yield Finding("gfd.mixed-models", message, "Validate it over SSH.", finding.expected, finding.found, "warning")
        return
    if cards and (labelled := GfdLabels(found).cards) not in (None, cards):
        message = f"the node must have {cards} cards, and GFD counts {labelled}"
        yield Finding("bus.labelled-count", message, "Check `lspci -d 10de:` on the node.", cards, labelled)


def _may_mix_models(finding: Finding, config: PluginConfig) -> bool:
    """GFD counts the cards of one model, so whole cards beyond its count need not be a fault."""
    if finding.id != "plugin.count-differs" or finding.expected.keys() != finding.found.keys():
        return False
    extra = {name.removesuffix(".shared"): count - finding.expected[name] for name, count in finding.found.items()}
    whole = extra.pop(GPU, 0)
    return whole > 0 and not whole % max(config.sharing.replicas(GPU), default=1) and not any(extra.values())


def _wrong_labels(wrong: Mapping[str, str | None], found: Mapping[str, str]) -> Iterator[Finding]:
    shown = {key: found.get(key) for key in wrong}
    if wrong.keys() & found.keys():
        listed = [
            f"{key.removeprefix(PREFIX)} is {found.get(key, 'missing')}, not {wanted or 'there'}"
            for key, wanted in wrong.items()
        ]
        more = f"; and {len(listed) - 3} more" if len(listed) > 3 else ""
        yield Finding("gfd.labels-differ", f"labels differ: {'; '.join(listed[:3])}{more}", READ_GFD_LOG, wrong, shown)
    elif wrong:
        message = f"{len(wrong)} GFD labels are missing, such as {next(iter(wrong), None)}"
        yield Finding("gfd.labels-missing", message, READ_GFD_LOG, wrong, shown)


def _differences(expected: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str | None]:
    """The right value of each label that is wrong, product first; None for one that must not be there."""
    keys = [key for key, value in expected.items() if found.get(key) != value and VALID_LABEL_VALUE.fullmatch(value)]
    keys.sort(key=lambda key: (not key.endswith(".product"), key))
    wrong: dict[str, str | None] = {
        key: expected[key] for key in keys if key not in BEST_EFFORT_LABELS or found.get(key, "unknown") != "unknown"
    }
    return wrong | {key: None for key in found if MIG_COUNT_LABEL.fullmatch(key) and key not in expected}

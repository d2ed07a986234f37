import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.fabric import read_fabric
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.xml_report import parse_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.exporter import exporter_values
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.other_installs import rival_installs
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.setup import setup_findings
from support.api import Api
from support.cases import bare_facts, settings, working_facts
from support.records import add_toolkit

DRIVER = "580.95.05"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PRESENT = {"matchExpressions": [{"key": "nvidia.com/gpu.present", "operator": "In", "values": ["true"]}]}


def ids(gpu_state=None, **parts):
    facts = working_facts("2330", gpu={"fabric": {"state": gpu_state, "status": gpu_state and "Success"}})
    add_toolkit(facts)
    for name, changes in parts.items():
        facts[name].update(changes)
    return [finding.id for finding in setup_findings(facts)]


@pytest.mark.parametrize(
    ("gpu_state", "fabric", "found"),
    [
        (None, {}, []),
        (None, {"kind": "nvswitch"}, ["fabric.missing"]),
        (None, {"kind": "nvswitch", "version": "580.105.08"}, ["fabric.version"]),
        (None, {"kind": "nvswitch", "version": DRIVER}, ["fabric.stopped"]),
        (None, {"kind": "nvswitch", "is_running": True}, []),
        ("In Progress", {"kind": "nvswitch", "is_running": True}, ["fabric.not-ready"]),
        ("In Progress", {"kind": "nvlink5", "version": DRIVER, "has_umad": False}, ["fabric.no-umad"]),
        ("Completed", {"kind": "nvswitch"}, []),  # a guest, whose host runs Fabric Manager
    ],
)
def test_the_fabric(gpu_state, fabric, found):
    assert ids(gpu_state, fabric=fabric) == found


@pytest.mark.parametrize(
    ("devices", "kind"),
    [
        ([("0x10de", "0x2330", "0x030200", "")], None),
        ([("0x10de", "0x1af1", "0x068000", "")], "nvswitch"),
        ([("0x10de", "0x2901", "0x030200", ""), ("0x15b3", "0x1021", "0x020700", "ConnectX-7")], None),
        ([("0x10de", "0x2901", "0x030200", ""), ("0x15b3", "0x1021", "0x020700", "SMDL=SW_MNG")], "nvlink5"),
        ([("0x10de", "0x2941", "0x030200", "")], "imex"),
    ],
)
def test_a_board_is_known_from_the_bus(tmp_path, devices, kind):
    for number, device in enumerate(devices):
        (tmp_path / str(number)).mkdir()
        for name, text in zip(("vendor", "device", "class", "vpd"), device, strict=True):
            (tmp_path / str(number) / name).write_text(text)
    assert read_fabric(tmp_path)["kind"] == kind


def test_power_limits_are_read_from_old_and_new_reports(captures):
    reports = (path.read_text() for path in captures.rglob("*.xml"))
    limits = [gpu["power"] for text in reports if "</nvidia_smi_log>" in text for gpu in parse_report(text)["gpus"]]
    known = [each for each in limits if each["limit"] and each["max"]]
    assert len(known) > 5
    assert [each for each in known if not (each["min"] or 0) <= each["limit"] <= each["max"]] == []


@pytest.mark.parametrize(("version", "found"), [("1.17.8-1", ["toolkit.insecure"]), ("1.19.1-1", []), ("1.20.0-1", [])])
def test_the_toolkit_s_security_floor(version, found):
    assert ids(toolkit={"version": version}) == found


def test_a_next_kernel_with_no_module_is_a_warning():
    assert ids(system={"next_kernel": "6.1.0-41-amd64"}, platform={"next_kernel_has_module": False}) == [
        "driver.lost-at-boot"
    ]
    assert ids(system={"next_kernel": "6.1.0-41-amd64"}, platform={"next_kernel_has_module": True}) == []


@pytest.mark.parametrize(
    ("placement", "refusal"),
    [
        ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [PRESENT]}}}}, "runs another device plugin"),
        ({"nodeSelector": {"pool": "theirs"}}, None),
        ({"nodeSelector": {"nvidia.com/gpu.deploy.device-plugin": "true"}}, "the GPU Operator manages"),
        ({"nodeSelector": {"nvidia.com/gpu.deploy.driver": "true"}}, None),
    ],
)
def test_another_install_counts_only_where_it_would_run(placement, refusal):
    spec = {"containers": [{"name": "nvidia-device-plugin-ctr"}], **placement}
    daemonset = {"metadata": {"namespace": "theirs", "name": "plugin"}, "spec": {"template": {"spec": spec}}}
    node = {"metadata": {"name": "a", "labels": {"nvidia.com/gpu.deploy.device-plugin": "true"}}}
    found = dict(
        rival_installs([{"host": "a", "stack": "plugin", "facts": bare_facts("1eb8")}], {"a": node}, [daemonset], Api())
    )
    assert refusal in found["a"] if refusal else not found


@pytest.mark.parametrize("has_crd", [True, False])
def test_the_exporter_gets_a_service_monitor_only_with_its_crd(has_crd):
    values = exporter_values(settings(), "chart", {"/var/lib/k0s/kubelet"}, has_crd)
    assert (values["serviceMonitor"]["enabled"], values["kubeletPath"]) == (
        has_crd,
        "/var/lib/k0s/kubelet/pod-resources",
    )
    with pytest.raises(GpuError, match="one kubelet folder"):
        exporter_values(settings(), "chart", {"/a", "/b"}, has_crd)

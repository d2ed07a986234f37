"""PCIe links and the NVLink fabric, through the public filters, on reports that are written here."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import from_nvidia_smi
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import host_findings

TRAY = {"kind": "imex", "is_running": False, "version": None, "has_umad": False}
BOARD = {"kind": "nvswitch", "is_running": True, "version": "580.95.05", "has_umad": False}


def report(name, lanes=16, memory="81559 MiB", c2c="N/A", machine="None", fabric=""):
    return from_nvidia_smi(f"""<nvidia_smi_log><driver_version>580.95.05</driver_version><gpu id="0000000F:01:00.0">
        <product_name>{name}</product_name><persistence_mode>Enabled</persistence_mode>
        <performance_state>P0</performance_state><c2c_mode>{c2c}</c2c_mode><fabric>{fabric}</fabric>
        <gpu_virtualization_mode><virtualization_mode>{machine}</virtualization_mode></gpu_virtualization_mode>
        <pci><pci_gpu_link_info><link_widths><max_link_width>16x</max_link_width>
        <current_link_width>{lanes}x</current_link_width></link_widths></pci_gpu_link_info></pci>
        <fb_memory_usage><total>{memory}</total></fb_memory_usage></gpu></nvidia_smi_log>""")


@pytest.mark.parametrize(
    "record",
    [
        report("NVIDIA GB10", 1, memory="N/A"),
        report("NVIDIA Thor", 1, memory="N/A"),
        report("NVIDIA GH200 480GB", 1),
        report("A later superchip", 1, c2c="Enabled"),
        report("NVIDIA GB200", 4, c2c="Enabled", machine="Pass-Through"),
        report("NVIDIA A10-4Q", 1, machine="VGPU"),
    ],
    ids=lambda record: record["gpus"][0]["name"],
)
def test_a_link_that_the_driver_makes_up_is_no_finding(record):
    assert list(host_findings(record)) == []


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        (report("NVIDIA L40S", 1), "Reseat the card"),
        (report("NVIDIA H100 PCIe", 4, machine="Pass-Through"), "virtual machine's host"),
        (report("NVIDIA A100-SXM4-80GB", 8), "no slot"),
        (report("NVIDIA H100 80GB HBM3", 8), "no slot"),
        (report("NVIDIA GB300", 8, c2c="Enabled"), "no slot"),
    ],
)
def test_a_narrow_link_gets_advice_that_can_be_followed(record, advice):
    (finding,) = host_findings(record)
    assert finding.id == "health.narrow-link" and advice in finding.next


def fabric(state="Completed", status="Success", **health):
    details = "".join(f"<{tag}>{value}</{tag}>" for tag, value in health.items())
    return f"<state>{state}</state><status>{status}</status><health>{details}</health>"


@pytest.mark.parametrize("facts", [{"fabric": TRAY}, {}], ids=["a tray", "only the report"])
@pytest.mark.parametrize(
    ("xml", "found"),
    [
        (fabric(summary="Healthy", bandwidth="Full", route_unhealthy="False"), []),
        (fabric("N/A", "N/A"), []),
        (fabric("Not Supported"), []),
        (fabric(status="Insufficient Resources"), [("fabric.not-joined", "error")]),
        (fabric("In Progress", "N/A"), [("fabric.not-joined", "error")]),
        (fabric(summary="Unhealthy", bandwidth="Full"), [("fabric.unhealthy", "error")]),
        (fabric(route_unhealthy="True"), [("fabric.unhealthy", "error")]),
        (fabric(summary="Limited Capacity"), [("fabric.degraded", "warning")]),
        (fabric(bandwidth="Degraded"), [("fabric.degraded", "warning")]),
    ],
)
def test_a_fabric_that_is_managed_from_elsewhere(facts, xml, found):
    findings = host_findings(report("NVIDIA GB200", fabric=xml) | facts)
    assert [(finding.id, finding.severity) for finding in findings] == found


def test_a_running_fabric_manager_does_not_hide_an_unhealthy_fabric():
    (finding,) = host_findings(report("NVIDIA B200", fabric=fabric(summary="Unhealthy")) | {"fabric": BOARD})
    assert finding[:2] == ("fabric.unhealthy", "the NVLink fabric is unhealthy for GPU 0")

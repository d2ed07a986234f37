"""Faults of a driver that is installed."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.driver import driver_findings
from support.cases import intent
from support.records import KERNEL, add_toolkit, working_record

T4, GB200 = "1eb8", "2941"


def ids(record):
    return [finding.id for finding in driver_findings(record)]


@pytest.mark.parametrize(("toolkit", "expected"), [("1.20.0-1", ["devices.no-uvm"]), ("1.17.8-1", [])])
def test_a_uvm_device_that_only_the_probe_made(toolkit, expected):
    record = working_record([T4], "580.95.05")
    add_toolkit(record, toolkit)
    assert ids(record) == []
    record["driver"]["uvm_was_missing"] = True
    assert ids(record) == expected


@pytest.mark.parametrize(
    ("virtualization", "status", "expected"),
    [
        ("VGPU", "Unlicensed (Restricted)", ["driver.unlicensed"]),
        ("VGPU", "Licensed (Expiry: 2027-1-4 9:12:45 GMT)", []),
        ("Pass-Through", "Unlicensed", []),
    ],
)
def test_a_vgpu_needs_its_licence(virtualization, status, expected):
    record = working_record([T4], "580.95.05")
    record["gpus"][0].update(virtualization=virtualization, license_status=status)
    assert ids(record) == expected


@pytest.mark.parametrize(
    ("version", "mode", "is_reported"),
    [("580.95.05", "", True), ("580.95.05", "driver", False), ("580.95.05", "numa", False), ("620.70.06", "", False)],
)
def test_a_gb200_whose_memory_mode_nobody_chose(version, mode, is_reported):
    record = working_record([GB200], version)
    record["fabric"]["kind"] = "imex"
    record["platform"]["module_options"] = {"NVreg_CoherentGPUMemoryMode": mode}
    assert ("driver.coherent-memory" in ids(record)) == is_reported


def test_the_advice_for_persistence_mode_works_on_a_driver_from_elsewhere():
    record = working_record([T4], "580.95.05")
    record["gpus"][0]["persistence_mode"] = False
    (finding,) = driver_findings(record)
    assert "nvidia_driver_adopt=true" in finding.next


@pytest.mark.parametrize(
    ("platform", "next_kernel", "cause", "cure"),
    [
        ({"next_kernel_has_module": False, "secure_boot": "on"}, KERNEL, f"{KERNEL}, has no", "the earlier kernel"),
        ({"kernel_has_module": False}, "6.2", f"{KERNEL}, has no", "Reboot the node into the kernel 6.2"),
        ({"secure_boot": "enrolled", "rejects_next_module": True}, KERNEL, "Secure Boot rejects", "mokutil"),
        ({"secure_boot": "on", "kernel_has_module": True}, "6.2", "key of DKMS is not enrolled", "modprobe nvidia"),
        ({"kernel_has_module": True, "next_kernel_has_module": False}, "6.2", None, None),
        ({"secure_boot": "enrolled"}, KERNEL, None, None),
    ],
)
def test_the_finding_and_the_refusal_say_why_a_module_is_not_loaded(platform, next_kernel, cause, cure):
    record = working_record([T4], "580.95.05") | {"gpus": []}
    record["driver"].update(state="not-loaded", loaded_version=None, message="no answer.")
    record["platform"].update(platform)
    record["system"]["next_kernel"] = next_kernel
    finding = next(driver_findings(record))
    refusal = survey_node("node1", record, intent(), ("driver",), {})["refusals"]["driver"]
    for text in (f"{finding.message} {finding.next}", refusal):
        assert (cause in text and cure in text) if cause else ("kernel" not in text and "Secure Boot" not in text)

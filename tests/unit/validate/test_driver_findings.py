"""Faults of a driver that works."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.driver import driver_findings
from support.records import add_toolkit, working_record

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

"""What the kernel's log says of NVLinks and their switches."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import KernelText, parse_kernel_log
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.raw import RecordingSmi, read_raw
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.replay import parsed_again
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._repair.sickness import sickness_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import host_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.setup import HARDWARE_ONLY
from support.records import working_record


def sxid(rest):
    return f"nvidia-nvswitch0: SXid (PCI:0000:C4:00.0): {rest}\n"


def xid(rest, card=1):
    return f"NVRM: Xid (PCI:0000:0{card}:00): {rest}\n"


def record_with(log, cleared=()):
    record = working_record(["2330"] * 3, "565.57.01")
    return record | {"kernel_log": parse_kernel_log(log, cleared)}


def found(record):
    return {finding.id: finding.message for finding in host_findings(record, scope=HARDWARE_ONLY)}


FATAL_SWITCH = sxid("20034, Fatal, Link 30 LTSSM Fault Up")
FATAL_LINK = xid("145, RLW_REMAP  Fatal   XC0 i0 Link 11 (0x4 0x40)")
MILD_LINK = xid("145, pid=5, name=Fatal, RLW_REMAP Nonfatal XC1 i0 Link 02 (0x4 0x1)")


@pytest.mark.parametrize(
    ("log", "finding", "ending"),
    [
        (FATAL_SWITCH + sxid("20034, Data {0x1, 0x2}"), "fabric.switch-failed", "the fatal SXid 20034 on link 30"),
        (sxid("24007, Severity 1 Engine instance 12"), "fabric.switch-failed", "c4:00.0 logged the fatal SXid 24007"),
        (sxid("12028, Non-fatal, Link 32 egress PRIV error"), "fabric.switch-error", "logged SXid 12028 on link 32"),
        (MILD_LINK, "health.xid-survived", "(an NVLink reported an error) on link 2"),
        (MILD_LINK + FATAL_LINK, "health.xid", "(an NVLink had a fatal error) on link 11"),
        (xid("149, NETIR Fatal XC0 i0 Link -1 (0x000fe406)"), "health.xid", "(an NVLink had a fatal error)"),
        (xid("137, TLC RX interrupt"), "health.xid-survived", "in a way that NVLink forbids)"),
    ],
)
def test_a_line_gives_its_finding(log, finding, ending):
    ((found_id, message),) = found(record_with(log)).items()
    assert (found_id, message[-len(ending) :]) == (finding, ending)


@pytest.mark.parametrize(
    "log", [sxid("22013, Non-fatal, Link 57 Minion Link DLREQ interrupt"), f"{FATAL_SWITCH}NVRM: loading NVIDIA UNIX"]
)
def test_a_harmless_sxid_and_one_from_before_the_module_was_loaded_give_none(log):
    assert found(record_with(log)) == {}


def test_a_reset_clears_the_fatal_line_and_leaves_a_later_mild_one():
    cleared = parse_kernel_log(FATAL_LINK)["xids"]
    assert list(found(record_with(FATAL_LINK + MILD_LINK, cleared))) == ["health.xid-survived"]
    assert list(found(record_with(FATAL_LINK + FATAL_LINK, cleared))) == ["health.xid"]


def test_the_card_that_failed_first_is_named_first_and_the_others_with_it():
    log = xid("94, contained", 0) + xid("74, NVLink: fatal error detected on link 4(0x0)", 2) + xid("119, Timeout", 0)
    message = found(record_with(log))["health.xid"]
    assert message.startswith("GPU 2 (0000:02:00.0) logged Xid 74 (an NVLink failed) on link 4; GPU 0 ")


def test_a_driver_that_hangs_is_reported_with_the_switch_s_error():
    record = record_with(FATAL_SWITCH)
    record["driver"]["state"] = "hung"
    assert "SXid 20034" in found(record)["driver.hung"]


def test_a_failed_switch_is_repaired_by_a_reboot():
    record = record_with(FATAL_SWITCH + FATAL_LINK)
    assert sickness_of(list(host_findings(record)), record).least_remedy == "reboot"


def test_a_bundle_keeps_a_switch_s_lines():
    raw = read_raw(RecordingSmi(1), KernelText(FATAL_SWITCH, "", []), driver_works=False)
    assert list(found(parsed_again(record_with(""), raw))) == ["fabric.switch-failed"]

"""The chain from the bus to CUDA, and health. Faulty reports are synthetic: real ones with a value changed."""

import re
import shutil
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import from_nvidia_smi, gpu_findings
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.cuda_probe import probe_cuda
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import parse_kernel_log
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks import host as host_checks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import host_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.idle import idle_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.cases import CASES, bare_facts, node_of, record_of, working_facts

P4, T4, B200 = "1bb3", "1eb8", "2901"
SECOND = "0000:01:00.0"
FILES = ["nvidia-uvm", "nvidia0", "nvidia1", "nvidiactl"]


def node(*cards, state="working", serves=None, log="", cuda=None, **driver):
    """The hardware side of a node whose driver has the first `serves` cards."""
    facts = working_facts(*cards, kernel_log=parse_kernel_log(log), cuda=cuda)
    del facts["toolkit"], facts["runtime"]
    facts["gpus"] = facts["gpus"][: serves if state == "working" else 0]
    facts["driver"].update({"state": state, "message": "as nvidia-smi says", "device_files": FILES, **driver})
    for card in facts["pci"]:
        card["driver"] = "nvidia"
    return facts


def xid(code, slot="0000:01:00"):
    return f"[ 7.1] NVRM: Xid (PCI:{slot}): {code}, pid=7, name=python, detail\n"


def only(record, count=None):
    (finding,) = host_findings(record, count)
    return finding


def changed_report(captures, name, tag, value):
    """The first such element gets the value, on a card in persistence mode."""
    text, changes = re.subn(f"<{tag}>[^<]*<", f"<{tag}>{value}<", (captures / name).read_text(), count=1)
    assert changes
    return from_nvidia_smi(text.replace("<persistence_mode>Disabled", "<persistence_mode>Enabled"))


def test_no_real_report_raises_a_false_alarm(captures):
    reports = {report.name: from_nvidia_smi(report.read_text()) for report in captures.rglob("*.xml")}
    found = {
        (name, finding.id, finding.severity, finding.found)
        for name, record in reports.items()
        for finding in (*host_findings(record), *idle_findings(record, [], None))
        if finding.id != "driver.persistence-off"
    }
    assert len(reports) >= 22
    # These cards mine at full load on one lane of sixteen, so their link is narrow indeed.
    assert found == {("nvidia-smi-3.xml", "health.narrow-link", "warning", 1)}


H100, OLD_T4, A100_535 = "k8s-test-infra/qx-h100.xml", "telegraf/tesla-t4.xml", "telegraf/a100-sxm4-v12.xml"


@pytest.mark.parametrize(
    ("report", "tag", "value", "name", "severity"),
    [
        (H100, "dram_uncorrectable", 1, "ecc", "error"),
        (H100, "sram_uncorrectable_parity", 3, "ecc", "error"),
        (OLD_T4, "sram_uncorrectable", 1, "ecc", "error"),
        (H100, "sram_threshold_exceeded", "Yes", "memory-failed", "error"),
        (H100, "remapped_row_failure", "Yes", "memory-failed", "error"),
        (H100, "remapped_row_pending", "Yes", "reset-pending", "error"),
        (H100, "tpc_repair_pending", "Yes", "reset-pending", "error"),
        (OLD_T4, "pending_retirement", "Yes", "reset-pending", "error"),
        (H100, "gpu_recovery_action", "Drain and Reset", "reset-pending", "error"),
        (H100, "gpu_recovery_action", "Reboot", "reset-pending", "error"),
        (H100, "gpu_recovery_action", "GPU requires reset", "reset-pending", "error"),
        (A100_535, "reset_required", "Yes", "reset-pending", "error"),
        (H100, "pending_ecc", "Disabled", "mode-pending", "warning"),
        (H100, "pending_mig", "Enabled", "mode-pending", "warning"),
        (H100, "clocks_event_reason_hw_power_brake_slowdown", "Active", "throttled", "warning"),
        (OLD_T4, "clocks_throttle_reason_sw_thermal_slowdown", "Active", "throttled", "warning"),
        (H100, "current_link_width", "4x", "narrow-link", "warning"),
        ("k8s-test-infra/qx-gb300.xml", "current_link_width", "8x", "narrow-link", "warning"),
    ],
)
def test_one_bad_value_is_one_finding_that_names_the_card(captures, report, tag, value, name, severity):
    record = changed_report(captures, report, tag, value)
    finding = only(record)
    assert (finding.id, finding.severity) == (f"health.{name}", severity)
    assert finding.message.startswith(f"GPU 0 ({record['gpus'][0]['bus_id']}) ")


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ("dram_correctable", 900),
        ("remapped_row_unc", 2),
        ("gpu_recovery_action", "Insufficient Permissions"),
        ("clocks_event_reason_sw_power_cap", "Active"),
    ],
)
def test_what_a_sound_card_may_show_passes(captures, tag, value):
    assert list(host_findings(changed_report(captures, H100, tag, value))) == []


def test_a_link_as_wide_as_its_slot_passes(captures):
    record = changed_report(captures, "k8s-test-infra/qx-t4.xml", "current_link_width", "4x")
    card = {"bus_id": record["gpus"][0]["bus_id"], "driver": "nvidia"}
    assert list(host_findings({**record, "pci": [{**card, "slot_width": 4}]})) == []
    assert only({**record, "pci": [{**card, "slot_width": 8}]}).expected == 8


def test_ecc_errors_from_before_the_last_reset_only_warn():
    record = node(T4)
    record["gpus"][0]["health"] = {"uncorrectable_ecc": {"volatile": 0, "aggregate": 2}}
    assert (only(record).id, only(record).severity) == ("health.ecc-history", "warning")


def test_a_memory_error_with_all_its_signs_is_one_finding():
    record = node(T4, T4, log=xid(63) + xid(48) + xid(45))
    record["gpus"][1]["health"] = {"uncorrectable_ecc": {"volatile": 1}, "pending_repairs": ["a row remap"]}
    assert only(record).id == "health.ecc"
    assert re.findall(r"GPU \d|Xid \d+", only(record).message) == ["GPU 1", "Xid 48", "Xid 63"]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("".join(map(xid, (13, 31, 43, 45, 68))), []),
        (xid(109), ["health.xid"]),
        (xid(151), ["health.xid"]),
        (xid(119) * 500, ["health.xid"]),
        (xid(95, "0000:01:00 GPU-I:05"), ["health.xid"]),
        ("NVRM: Xid (0000:01:00): 62, old form", ["health.xid"]),
        (xid(999), ["health.xid-survived"]),
        (xid(119) + "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.95.05", []),
    ],
    ids=["of jobs", "109", "151", "a flood", "under MIG", "old form", "unknown", "before a reload"],
)
def test_xids(log, expected):
    assert [finding.id for finding in host_findings(node(T4, T4, log=log))] == expected


def test_a_fatal_xid_only_warns_once_the_driver_says_that_the_card_recovered():
    record = node(T4, T4, log=xid(119))
    record["gpus"][1]["health"] = {"recovery_action": "None"}
    assert (only(record).id, only(record).severity) == ("health.xid-survived", "warning")


def test_an_xid_that_needs_a_restart_fails_whatever_the_driver_says_of_the_card():
    record = node(T4, T4, log=xid(119) + xid(151))
    record["gpus"][1]["health"]["recovery_action"] = "None"
    assert (only(record).id, only(record).severity) == ("health.xid", "error")


def test_the_gap_that_xid_94_leaves_fails_and_the_card_is_named():
    case = CASES["v0.20.0/4xgtx1080ti/off/none/ts4-absent-resource"]
    gpus = [{**gpu, "bus_id": f"0000:0{index}:00.0"} for index, gpu in enumerate(case["gpus"])]
    record, short = {**record_of(case), "gpus": gpus, "kernel_log": parse_kernel_log(xid(94))}, node_of(case)
    short["status"]["allocatable"]["nvidia.com/gpu"] = "3"
    named, gap = gpu_findings(record, short, case["config"], case["plugin_version"])
    assert f"GPU 1 ({SECOND}) logged Xid 94 (a memory error" in named["message"]
    assert (named["severity"], gap["severity"], gap["layer"]) == ("warning", "error", "health")


@pytest.mark.parametrize("sign", ["log", "bus", "gone"])
def test_one_lost_card_that_breaks_nvidia_smi_for_all_is_named(sign):
    record = node(T4, T4, T4, T4, state="broken", log="" if sign == "bus" else xid(79))
    record["pci"][1]["answers"] = sign != "bus"
    if sign == "gone":
        del record["pci"][1]
    finding = only(record, 4)
    assert (finding.id, finding.found) == ("bus.card-lost", [SECOND])
    assert finding.next.startswith("Cordon")


@pytest.mark.parametrize("state", ["absent", "not-loaded", "working"])
def test_nouveau_is_named_as_the_card_s_owner(state):
    record = node(T4, T4, state=state, serves=1)
    record["pci"][1]["driver"] = "nouveau"
    assert only(record)[:2] == ("driver.nouveau", f"nouveau holds the GPU at {SECOND}")


@pytest.mark.parametrize(
    ("record", "needed"),
    [
        (node(P4, state="broken", modules="open"), "proprietary"),
        (node(T4, P4, serves=1, modules="open"), "proprietary"),
        (
            node(P4, state="not-loaded", modules=None, log="NVRM: in this system is not supported by open"),
            "proprietary",
        ),
        (node(B200, state="broken", modules="proprietary"), "open"),
    ],
)
def test_modules_of_the_wrong_kind_for_a_card(record, needed):
    assert (only(record).id, only(record).expected) == ("driver.wrong-modules", needed)


def test_libraries_upgraded_under_the_loaded_module_are_named_with_both_versions():
    finding = only(node(T4, state="mismatch", library_version="580.105.08", device_files=[]))
    assert (finding.id, finding.expected, finding.found) == ("driver.mismatch", "580.105.08", "580.95.05")


@pytest.mark.parametrize(
    ("record", "name"),
    [
        (bare_facts(), "bus.no-gpu"),
        (bare_facts(T4), "driver.absent"),
        (node(T4, state="not-loaded", loaded_version=None, device_files=[]), "driver.not-loaded"),
        (node(T4, state="not-loaded", device_files=[]), "devices.missing"),
        (node(T4, T4, serves=1, device_files=["nvidia0", "nvidiactl"]), "devices.missing"),
        (node(T4, state="hung", device_files=[]), "driver.hung"),
        (node(T4, state="broken", modules="open"), "driver.broken"),
        (node(T4, T4, serves=1), "driver.missing-gpus"),
        (working_facts(T4), "toolkit.missing"),
    ],
)
def test_the_first_break_is_the_only_finding(record, name):
    assert only(record).id == name


@pytest.fixture
def cuda_that(tmp_path, monkeypatch):
    """Probe a libcuda whose cuInit has this body, through a Python that finds only that one."""

    def probe(body, seconds=60):
        source = f"int cuInit(int flags) {{ {body} }} int cuGetErrorName(int code, char **name) {{ return 1; }}"
        headers = "".join(f"#include <{name}.h>\n" for name in ("stdlib", "unistd"))
        compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-o", tmp_path / "libcuda.so.1", "-"]
        if body:
            subprocess.run(compiler, input=headers + source, text=True, check=True)
        else:
            (tmp_path / "libcuda.so.1").write_text("not a library")
        return probe_cuda(seconds)

    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={tmp_path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    return probe


def test_cuda_error_802_fails_a_node_whose_nvidia_smi_looks_fine(cuda_that):
    finding = only(node(B200, modules="open", cuda=cuda_that("return 802;")))
    assert (finding.id, finding.severity, finding.found) == ("health.cuda-not-ready", "error", 802)
    assert "ib_umad" in finding.next


def test_a_finding_about_the_fabric_speaks_for_error_802(monkeypatch):
    fabric = Finding("fabric.stopped", "Fabric Manager does not run", "Start it.")
    monkeypatch.setattr(host_checks, "setup_findings", lambda _record, _scope: [fabric])
    assert only(node(B200, cuda={"state": "failed", "code": 802, "message": ""})) == fabric


@pytest.mark.parametrize(
    ("body", "files", "name"),
    [
        ("return 803;", FILES, "driver.libcuda-mismatch"),
        ("return 999;", FILES, "health.cuda-failed"),
        ("return 999;", FILES[1:], "devices.no-uvm"),
        ("abort();", FILES, "health.cuda-failed"),
        ("for (;;) pause();", FILES, "health.cuda-hung"),
        (None, FILES, "driver.no-libcuda"),
    ],
)
def test_cuda_that_does_not_start(cuda_that, body, files, name):
    cuda = cuda_that(body, 0.2 if name == "health.cuda-hung" else 60)
    assert only(node(T4, cuda=cuda, device_files=files)).id == name


def test_the_login_s_settings_do_not_reach_the_probe(cuda_that, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "NoDevFiles")
    assert cuda_that('return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0;')["state"] == "working"


def test_a_python_that_cannot_probe_raises_no_alarm(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    assert list(host_findings(node(T4, cuda=probe_cuda(60)))) == []

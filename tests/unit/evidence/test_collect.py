"""The real playbooks on the machine that runs the tests, with a script in nvidia-smi's place."""

import gzip
import os
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import KernelText, kernel_log_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.node import read_gpus
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.raw import RecordingSmi, read_raw
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.replay import parsed_again
from support.bundles import collected, content_of, judged
from support.playbooks import BIN, play

REPORT = """<nvidia_smi_log><driver_version>580.95.05</driver_version><gpu id="00000000:3B:00.0">
<product_name>Tesla T4</product_name><serial>1320000054321</serial><uuid>GPU-1</uuid><processes><process_info>
<pid>1</pid><process_name>python -c 'a
in-a-command-line'</process_name></process_info></processes></gpu></nvidia_smi_log>"""
LOG = "Command line: on-the-kernel-s-line\nNVRM: Xid (PCI:0000:3b:00): 48, pid=1"
BUG_REPORT = 'echo "first token=in-the-report" | gzip > "$2.gz"; echo second section | gzip >> "$2.gz"'


@pytest.fixture
def programs(tmp_path):
    def install(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    install("nvidia-smi", f'[ "$1" = -q ] || exit 2\ncat <<"END"\n{REPORT}\nEND')
    install("journalctl", "exit 1")
    install("dmesg", f'echo "{LOG}"')
    install.env = {"PATH": f"{tmp_path}:{BIN}:{os.environ['PATH']}"}
    return install


def test_with_no_inventory_and_no_sudo_this_machine_is_collected_and_judged(programs, tmp_path):
    programs("nvidia-bug-report.sh", BUG_REPORT)
    programs("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    secrets = {
        "nvidia_driver_repository": "https://me:in-a-variable@mirror.example",
        "ansible_password": "in-a-variable",
    }
    env = programs.env | {"ANSIBLE_BECOME_ALLOW_SAME_USER": "true"}
    path = collected(tmp_path / "b.tar.gz", inventory=False, env=env, gpu_collect_bug_report=True, **secrets)
    content = content_of(path)
    assert [text for text in ("1320000054321", "): 48, pid=1", "second section") if text not in content] == []
    assert [
        text for text in ("in-a-command-line", "on-the-kernel", "in-the-report", "in-a-variable") if text in content
    ] == []
    (node,) = judged(path)["nodes"]
    assert (node["host"], node["cards"], node["serials"]) == (
        "localhost",
        "1 x Tesla T4",
        {"0000:3b:00.0": "1320000054321"},
    )


def test_a_damaged_bundle_fails_with_its_cause(tmp_path):
    (path := tmp_path / "b.tar.gz").write_bytes(gzip.compress(b"text" * 999))
    run = play("validate.yml", inventory=False, gpu_validate_bundle=str(path), gpu_roll_batch=2)
    run.failed(f"gpu_validate_bundle is {path}", "It is damaged", "gpu_roll_batch has no effect")
    assert "Traceback" not in run.output


def test_each_capture_of_a_real_card_reads_the_same_from_its_raw_output(captures, programs, monkeypatch):
    monkeypatch.setenv("PATH", programs.env["PATH"])
    monkeypatch.setattr(sys.modules[read_gpus.__module__], "add_usage", lambda _gpus, _smi: None)
    for report in sorted(captures.rglob("*.xml")):
        programs("nvidia-smi", f'[ "$1" = -q ] && exec cat "{report}"; exit 2')
        facts = read_gpus(smi := RecordingSmi(10), [])
        again = parsed_again({**facts, "pci": [], "gpus": []}, read_raw(smi, None, driver_works=False))
        assert again["gpus"] == [{**gpu, "idle_samples": 0} for gpu in facts["gpus"]] != [], report


def test_a_flood_of_lines_does_not_push_a_fatal_xid_out_of_the_verdict():
    flood = "NVRM: noise\n" * 15_000
    text = KernelText(flood + LOG + "\n" + flood, "", [])
    facts = {"kernel_log": kernel_log_of(text)}
    raw = read_raw(RecordingSmi(1), text, driver_works=False)
    assert ("Xid" in raw["kernel_log"], parsed_again(facts, raw)["kernel_log"]["xids"][0]["code"]) == (False, 48)

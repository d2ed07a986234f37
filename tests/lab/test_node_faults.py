"""Each fault of a node gets its own finding and no other, live and from a bundle. One run serves several faults."""

import base64
import json
import re

import pytest
from support.bundles import collected, judged
from support.cluster import A100, GTX, T4, offers
from support.playbooks import play

from lab import faults, fleet, layout
from lab.process import in_parallel, wait_until

pytestmark = pytest.mark.core

PLAYBOOK = """
- hosts: gpu_nodes
  gather_facts: false
  tasks:
    - block:
        - import_role: {name: gpufleet.cluster.gpu_validate}
      always:
        - debug: {msg: "FINDINGS:{{ gpu_validate_result.findings | to_json | b64encode }}"}
          run_once: true
"""
COLLECTIONS = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}
CARD = "GPU 0 (0000:1a:00.0)"

# Each row is a node, a fault, the finding's id, and words of its message.
WARNINGS = [
    (T4, "exclusive-mode", "idle.exclusive-mode", "GPU 0 lets one process in"),
    (T4, "pod-holds-memory", "idle.memory-held", "in the pod nvidia-device-plugin/"),
    (T4, "cuda-too-new", "idle.cuda-too-new-for-driver", "is CUDA 13, and the driver runs up to CUDA 12"),
    (GTX, "cuda-too-new", "idle.cuda-too-new-for-card", "CUDA 13 does not run on the NVIDIA GeForce GTX 1080 Ti"),
    (GTX, "devices-hidden", "idle.hidden-on-node", "/etc/environment sets CUDA_VISIBLE_DEVICES to 'NoDevFiles'"),
    (GTX, "stray-process", "idle.outside-kubernetes", "holds 2048 MiB on GPU 0"),
    (GTX, "overheated", "health.throttled", f"{CARD} is throttled by heat"),
    (A100, "narrow-link", "health.narrow-link", "4 lanes, not 16"),
    (A100, "cuda-home-missing", "idle.cuda-missing", "/usr/local/cuda-11.8, which does not exist"),
    (A100, "xid-of-a-job", None, None),
]
ERRORS = {
    "memory": [
        (T4, "reset-pending", "health.reset-pending", f"{CARD} needs a reset to finish a row remap"),
        (GTX, "ecc-uncorrectable", "health.ecc", "since its last reset: 2; the kernel logged Xid 48"),
        (A100, "row-remap-failed", "health.memory-failed", "a row remap failed"),
    ],
    "cuda": [
        (T4, "xid-fatal", "health.xid", f"{CARD} logged Xid 119 (the card's firmware, GSP, stopped answering)"),
        (GTX, "uvm-will-not-load", "devices.no-uvm", "cuInit returns 999"),
        (A100, "cuda-not-ready", "health.cuda-not-ready", "802 CUDA_ERROR_SYSTEM_NOT_READY"),
    ],
    "module": [
        (T4, "nouveau-holds-cards", "driver.nouveau", "nouveau holds the GPU at 0000:1a:00.0"),
        (GTX, "open-modules-on-pascal", "driver.wrong-modules", "the open kernel modules cannot drive"),
        (A100, "module-not-loaded", "driver.not-loaded", "couldn't communicate with the NVIDIA driver"),
    ],
    "driver": [
        (T4, "driver-mismatch", "driver.mismatch", "the loaded module is 535.104.05 and the libraries are 535."),
        (GTX, "card-lost", "bus.card-lost", "0000:1a:00.0: Xid 79"),
        (A100, "card-will-not-start", "driver.missing-gpus", "a failure to start 0000:1a:00.0"),
    ],
}
# The two that hang share a run, and so one wait. The third is told by the bus, however slow nvidia-smi is.
HANGS = [
    (T4, "nvidia-smi-hangs", "driver.hung", "gave no answer in 5 s"),
    (A100, "cuda-hangs", "health.cuda-hung", "cuInit gave no answer in 5 s"),
    (GTX, "card-off-bus", "bus.count", "gpu_count is 4, and the bus has 3"),
]


def on_each_node(action, rows):
    def in_turn(node):
        for name in (row[1] for row in rows if row[0] == node):
            action(fleet.running(node), name)

    in_parallel(in_turn, {row[0] for row in rows})


@pytest.fixture(scope="module")
def findings(lab, tmp_path_factory):
    """The lab is reset once: each run mends its own faults."""
    lab.reset()
    playbook = tmp_path_factory.mktemp("faults") / "validate.yml"
    playbook.write_text(PLAYBOOK)

    def validate_with(rows, shows=lambda: True, **variables):
        try:
            on_each_node(faults.inject, rows)
            wait_until(shows, "the faults to show", 60)
            run = play(playbook, env=COLLECTIONS, **variables)
            bundle = collected(playbook.with_name("bundle.tar.gz"), **variables)
        finally:
            on_each_node(faults.mend, rows)
        dump = re.search(r"FINDINGS:([\w+/=]+)", run.output)
        assert dump, run.output
        found = json.loads(base64.b64decode(dump[1]))
        assert bool(run.status) == any(each["severity"] == "error" for each in found), run.output
        assert judged(bundle)["findings"] == found
        return found

    return validate_with


def assert_exactly(found, rows, severity):
    expected = {(node, name): words for node, _fault, name, words in rows if name}
    assert sorted((each["node"], each["id"]) for each in found) == sorted(expected), found
    for each in found:
        assert expected[each["node"], each["id"]] in each["message"]
        assert each["severity"] == severity


def test_what_slows_or_idles_a_gpu_is_a_warning(findings):
    assert_exactly(findings(WARNINGS), WARNINGS, "warning")


def test_a_card_that_the_plugin_took_out_is_named_with_its_xid(findings):
    device_file = (A100, "device-file-missing", "devices.missing", "only 1 of 2 GPUs have a /dev/nvidiaN")
    rows = [(GTX, "xid-contained"), (T4, "gpu-unhealthy"), device_file]
    found = findings(rows, lambda: offers(GTX) == {"gpu": 3} and not offers(T4), gpu_validate_timeout=1)
    t4, gtx, a100 = ([each for each in found if each["node"] == node] for node in (T4, GTX, A100))
    assert [(each["layer"], each["severity"]) for each in t4] == [("health", "error")]
    assert "marked 8 unhealthy" in t4[0]["message"]
    assert [(each["layer"], each["severity"]) for each in gtx] == [("health", "warning"), ("health", "error")]
    assert f"{CARD} logged Xid 94" in gtx[0]["message"]
    assert "marked 1 unhealthy" in gtx[1]["message"]
    assert_exactly(a100, [device_file], "error")


@pytest.mark.parametrize("rows", ERRORS.values(), ids=ERRORS)
def test_a_fault_is_one_error(findings, rows):
    assert_exactly(findings(rows), rows, "error")


def test_what_hangs_is_given_up_on(findings):
    assert_exactly(findings(HANGS, gpu_smi_timeout=5), HANGS, "error")


def test_mended_nodes_have_no_finding(findings):
    assert findings([]) == []

"""Bundles from real nodes. The tests of each fault also hold its bundle against the live findings."""

import json
from contextlib import ExitStack

import pytest
from support.bundles import collected, content_of, judged
from support.cluster import A100, GTX, T4, fault, on
from support.diagnosis import diagnose, diagnose_bundle
from support.playbooks import site, validate

from lab import fleet, layout

pytestmark = pytest.mark.usefixtures("provisioned_once")


def ids(report):
    return [finding["id"] for finding in report["findings"]]


def test_an_anonymous_bundle_names_nothing_and_has_the_same_verdict(tmp_path):
    private = [T4, GTX, A100, fleet.running(A100).address, on(A100, "cat /etc/machine-id")]
    private += on(A100, "nvidia-smi --query-gpu=serial,uuid --format=csv,noheader").replace(",", " ").split()
    with ExitStack() as mend:
        for node, name in {T4: "xid-fatal", GTX: "ecc-uncorrectable", A100: "row-remap-failed"}.items():
            mend.enter_context(fault(node, name))
        bundle = collected(tmp_path / "lab-three-faults.tar.gz", gpu_collect_anonymous=True)
    assert ids(judged(bundle)) == ["health.xid", "health.ecc", "health.memory-failed"]
    assert [text for text in private if text in content_of(bundle)] == []


def test_a_user_without_sudo_gets_the_cards_judged_and_is_told_what_was_not(tmp_path):
    on(GTX, "useradd -m guest && cp -r /root/.ssh /home/guest && chown -R guest /home/guest")
    try:
        with fault(GTX, "ecc-uncorrectable"):
            sick = collected(tmp_path / "sick.tar.gz", "-l", GTX, ansible_user="guest")
        sound = collected(tmp_path / "sound.tar.gz", "-l", GTX, ansible_user="guest")
    finally:
        on(GTX, "userdel --force --remove guest")
    assert (ids(judged(sick)), ids(judged(sound))) == (["host.not-checked", "health.ecc"], ["host.not-checked"])


def test_a_kubeconfig_alone_gives_a_bundle_of_the_cluster(tmp_path):
    cluster = {"inventory": False, "gpu_kubeconfig": str(layout.KUBECONFIG)}
    validate(gpu_validate_report_json=str(tmp_path / "live"), **cluster).passed()
    live = json.loads((tmp_path / "live").read_text())
    assert judged(collected(tmp_path / "bundle.tar.gz", **cluster)) | {"time": None} == live | {"time": None}


def test_the_faults_that_only_a_change_or_a_burn_in_meets_give_no_finding_either_way(tmp_path):
    of_changes = ("dkms-fails", "driver-will-not-unload", "mig-slot-refused", "containerd-rejects-handler")
    with ExitStack() as mend:
        for name in (*of_changes, "bit-flips", "half-bandwidth", "copy-hangs", "dcgmi-skips"):
            mend.enter_context(fault(A100, name))
        assert diagnose_bundle(tmp_path).result["findings"] == diagnose().result["findings"] == []


@pytest.mark.core
def test_a_run_with_nothing_to_do_prints_at_most_35_lines():
    output = site().passed().changed_nothing().output
    assert len(output.splitlines()) <= 35, output

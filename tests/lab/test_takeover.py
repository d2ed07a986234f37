"""A cluster that the first release provisioned, taken over by this one."""

import re
import subprocess

import pytest
from support.cluster import A100, NAMESPACE, T4, cordoned, get, offers, on, reboot, run_job
from support.playbooks import play, site, validate

from lab import layout
from lab.cluster import helm

FIRST_RELEASE = "1ec114f"
NODES = ("-l", f"{T4},{A100}")
INTENT = {T4: {"gpu_sharing": "mps", "gpu_replicas": 4}}
OFFERED = {T4: {"gpu": 4}, A100: {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2}}


@pytest.fixture
def first_release(tmp_path):
    archive = subprocess.run(["git", "-C", layout.PROJECT, "archive", FIRST_RELEASE], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout has no commit {FIRST_RELEASE}; fetch the project's whole history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def jobs_and_mps_daemons():
    daemons = [pod for pod in get("pods", "-n", NAMESPACE)["items"] if "mps-control-daemon" in pod["metadata"]["name"]]
    return {
        (pod["metadata"]["uid"], status["name"], status["restartCount"], *status["state"])
        for pod in get("pods")["items"] + daemons
        for status in pod["status"]["containerStatuses"]
    }


def test_it_needs_no_consent_keeps_its_layout_over_a_reboot_and_uninstalls_cleanly(lab, first_release):
    lab.start(only=["control", T4, A100])
    # The first release's own default toolkit cannot serve MIG.
    with_mig = INTENT | {A100: {"nvidia_container_toolkit_version": "1.20.1"}}
    site(*NODES, cwd=first_release, hosts=with_mig).passed()
    run_job("mps-client", T4)
    run_job("on-mig", A100, "mig-3g.20gb")
    before = jobs_and_mps_daemons()

    assert "cordon" not in site(*NODES, hosts=INTENT).passed().output
    assert (jobs_and_mps_daemons(), cordoned()) == (before, [])
    assert {node: offers(node) for node in OFFERED} == OFFERED
    assert "_mig_apply.py" not in on(A100, "ls /usr/local/lib/gpufleet/mig")

    reboot(A100)
    assert on(A100, "nvidia-smi -L").count("MIG ") == 8
    validate(*NODES, hosts=INTENT).passed()

    play("uninstall.yml", *NODES, hosts=INTENT, gpu_allow_disruption=True, gpu_uninstall_packages=True).passed()
    for node in OFFERED:
        left = on(node, "apt-mark showhold; find /etc /var/lib /usr/local -xdev -name '*gpufleet*'").split()
        assert [name for name in left if not re.search("kubernetes|kubelet", name)] == []  # the cluster itself stays
        assert on(node, "command -v nvidia-smi nvidia-container-runtime || true") == ""
        assert "gpufleet.cluster" not in str(get("node", node)["metadata"])
    assert helm("list", "-Aq") == ""

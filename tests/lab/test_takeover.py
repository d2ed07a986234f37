"""A cluster that an earlier release provisioned, taken over by this one."""

import re
import subprocess

import pytest
from support.cluster import A100, NAMESPACE, T4, apply, cordoned, get, job_spec, offers, on, reboot, run_job
from support.playbooks import Run, kill_tree, play, read_until, site, started, validate

from lab import layout
from lab.cluster import helm, kubectl
from lab.process import wait_until

FIRST_RELEASE, LAST_WITHOUT_ISOLATION = "1ec114f", "c6e36f4"
# With these, a node stays as those releases left it.
AS_BEFORE = {"gpu_isolation": False, "gpu_cdi": False, "nvidia_container_toolkit_default_runtime": False}
NODES = ("-l", f"{T4},{A100}")
INTENT = {T4: {"gpu_sharing": "mps", "gpu_replicas": 4}}
OFFERED = {T4: {"gpu": 4}, A100: {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2}}


def checked_out(commit, tmp_path):
    archive = subprocess.run(["git", "-C", layout.PROJECT, "archive", commit], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout has no commit {commit}; fetch the project's whole history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def run_with_class(name, node, resource="gpu", command=("gpu-job", "3600")):
    spec = job_spec(node, resource) | {"runtimeClassName": "nvidia", "restartPolicy": "Never"}
    spec["containers"][0]["command"] = command
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    wait_until(lambda: "GPU 0" in kubectl("logs", name), f"the pod {name} to see its GPU", 60)


def jobs_and_mps_daemons():
    daemons = [pod for pod in get("pods", "-n", NAMESPACE)["items"] if "mps-control-daemon" in pod["metadata"]["name"]]
    return {
        (pod["metadata"]["uid"], status["name"], status["restartCount"], *status["state"])
        for pod in get("pods")["items"] + daemons
        for status in pod["status"]["containerStatuses"]
    }


def test_it_needs_no_consent_keeps_its_layout_over_a_reboot_and_uninstalls_cleanly(lab, tmp_path):
    first_release = checked_out(FIRST_RELEASE, tmp_path)
    lab.start(only=["control", T4, A100])
    # The first release's own default toolkit cannot serve MIG.
    with_mig = INTENT | {A100: {"nvidia_container_toolkit_version": "1.20.1"}}
    site(*NODES, cwd=first_release, hosts=with_mig).passed()
    run_with_class("mps-client", T4)
    run_with_class("on-mig", A100, "mig-3g.20gb")
    before = jobs_and_mps_daemons()

    assert "cordon" not in site(*NODES, hosts=INTENT, **AS_BEFORE).passed().output
    assert (jobs_and_mps_daemons(), cordoned()) == (before, [])
    assert {node: offers(node) for node in OFFERED} == OFFERED
    assert "_mig_apply.py" not in on(A100, "ls /usr/local/lib/gpufleet/mig")

    reboot(A100)
    assert on(A100, "nvidia-smi -L").count("MIG ") == 8
    validate(*NODES, hosts=INTENT, **AS_BEFORE).passed()

    play("uninstall.yml", *NODES, hosts=INTENT, gpu_allow_disruption=True, gpu_uninstall_packages=True).passed()
    for node in OFFERED:
        left = on(node, "apt-mark showhold; find /etc /var/lib /usr/local -xdev -name '*gpufleet*'").split()
        assert [name for name in left if not re.search("kubernetes|kubelet", name)] == []  # the cluster itself stays
        assert on(node, "command -v nvidia-smi nvidia-container-runtime || true") == ""
        assert "gpufleet.cluster" not in str(get("node", node)["metadata"])
    assert helm("list", "-Aq") == ""


@pytest.mark.parametrize("commit", [FIRST_RELEASE, LAST_WITHOUT_ISOLATION])
def test_a_roll_that_it_left_half_done_is_finished(lab, tmp_path, commit):
    earlier, node = checked_out(commit, tmp_path), ("-l", A100)
    lab.start(only=["control", A100])
    before = {"nvidia_container_toolkit_version": "1.20.1"}
    after = {A100: {**before, "gpu_mig": "all-3g.20gb", "gpu_replicas": {"3g.20gb": 2}}}
    site(*node, cwd=earlier, hosts={A100: before}).passed()
    with started("site.yml", *node, cwd=earlier, hosts=after, gpu_allow_disruption=True) as roll:
        read_until(roll, "Set the layouts")
        kill_tree(roll.pid)
    assert cordoned() == [A100]

    site(*node, hosts=after, gpu_allow_disruption=True).passed()
    assert (cordoned(), offers(A100)) == ([], {"mig-3g.20gb": 8})
    assert "MIG 3g.20gb" in run_job("ordinary", A100, "mig-3g.20gb")


def test_the_changelog_s_command_isolates_the_nodes_and_lets_their_jobs_end(lab, tmp_path):
    earlier = checked_out(LAST_WITHOUT_ISOLATION, tmp_path)
    lab.start(only=["control", T4, A100])
    site(*NODES, cwd=earlier, hosts=INTENT).passed()
    until_told = ["sh", "-c", "nvidia-smi -L; until [ -e /var/lib/gpu-sim/end ]; do sleep 1; done; nvidia-smi -L"]
    jobs = {T4: "gpu", A100: "mig-3g.20gb"}
    for node, resource in jobs.items():
        run_with_class(f"on-{node}", node, resource, until_told)
    validate(*NODES, hosts=INTENT).failed("keep pods from seeing GPUs")
    site(*NODES, hosts=INTENT).failed("gpu_allow_disruption").changed_nothing()

    (options,) = re.findall(r"cluster.site -i inventory.yml (.*)", (layout.PROJECT / "CHANGELOG.md").read_text())
    with started("site.yml", *NODES, *options.split(), hosts=INTENT) as upgrade:
        while jobs:
            wait_until(lambda: jobs.keys() & set(cordoned()), "the roll to wait at a node", 300)
            (node,) = jobs.keys() & set(cordoned())
            assert get("pod", f"on-{node}")["status"]["phase"] == "Running"
            on(node, "touch /var/lib/gpu-sim/end")
            del jobs[node]
        output, _ = upgrade.communicate()
    Run(upgrade.returncode, output).passed()

    for node in OFFERED:
        assert get("pod", f"on-{node}")["status"]["phase"] == "Succeeded"
        assert kubectl("logs", f"on-{node}").count("GPU 0") == 2
    assert ({node: offers(node) for node in OFFERED}, cordoned()) == (OFFERED, [])
    assert "Tesla T4" in run_job("ordinary", T4)
    assert "MIG 3g.20gb" in run_job("ordinary-on-mig", A100, "mig-3g.20gb")
    site(*NODES, hosts=INTENT).passed().changed_nothing()

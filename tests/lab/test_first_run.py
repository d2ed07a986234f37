"""From bare nodes on. These tests share one lab, and run in order."""

import os
import shutil
import subprocess
from functools import partial

import pytest
from support.cluster import A100, GTX, T4, fault, get, offers, on
from support.playbooks import BIN, play, site

from benchmarks.no_change import module_executions
from lab import fleet, layout
from lab.cluster import kubectl

CONFIG = "/etc/containerd/config.toml"
GATE = "gpufleet.cluster/unvalidated"
MOST_TASKS = 45
core = partial(pytest.param, marks=pytest.mark.core)


def snapshot():
    files = "find /etc /usr/local /var/lib/dpkg/status /var/lib/gpufleet -type f -exec md5sum {} + 2>&1 | sort | md5sum"
    listed = kubectl("get", "namespaces,runtimeclasses,leases", "-n", "kube-system", "-o", "name").split()
    # An API server that has just started may not have made its own Lease yet.
    objects = [name for name in listed if not name.startswith("lease.coordination.k8s.io/apiserver-")]
    return (
        [on(node, files) for node in (T4, GTX, A100)],
        objects,
        kubectl("get", "nodes", "--show-labels").count("nvidia"),
    )


@pytest.fixture(scope="module")
def bare(lab):
    lab.start()
    assert on(T4, "command -v nvidia-smi || true") == ""
    return snapshot()


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        core(["-e", "gpu_replicas=0"], ["gpu-t4", "gpu_replicas is '0'", "from 1 to 1000"]),
        core(["-e", "gpu_kubeconfig=/no/such/file"], ["gpu_kubeconfig is /no/such/file"]),
        (["-e", f"gpu_kubeconfig={layout.PROJECT}/LICENSE"], ["No cluster can be read from gpu_kubeconfig"]),
        (["-e", "gpu_kube_context=elsewhere"], ["gpu_kube_context (elsewhere)"]),
        (["-e", "gpu_node_name=stranger"], ["no Node of the cluster in gpu_kubeconfig"]),
        (["-e", "gpu_mig=all-3g.40gb", "-l", A100], ["3g.40gb is not a profile of this card", "3g.20gb (up to 2)"]),
        (
            ["-e", "nvidia_driver_modules=open"],
            ["gpu-1080ti", "1b06 needs branch 580 at most, with proprietary modules"],
        ),
        (
            ["-e", '{"nvidia_device_plugin_values": {"migStrategy": "single"}}'],
            ["sets migStrategy", "gpu_mig_strategy"],
        ),
    ],
)
def test_a_bad_value_stops_the_run_before_any_change(bare, options, phrases):
    site(*options).failed(*phrases).changed_nothing()


def test_a_kubeconfig_whose_server_is_not_there_stops_the_run(bare, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(layout.KUBECONFIG.read_text().replace(str(layout.API_PORT), "1"))
    site(gpu_kubeconfig=str(kubeconfig)).failed(f"gpu_kubeconfig ({kubeconfig})", "does not answer").changed_nothing()


@pytest.mark.core
def test_neither_those_nor_a_preview_of_bare_nodes_changes_anything(bare):
    preview = site("--check", "--diff").passed()
    assert "resources: nothing -> mig-1g.5gb=8 mig-2g.10gb=2 mig-3g.20gb=2" in preview.plan
    assert '+  BinaryName = "/usr/bin/nvidia-container-runtime"' in preview.output
    assert all(preview.changed[node] for node in (T4, GTX, A100))
    assert snapshot() == bare


@pytest.mark.core
def test_a_config_that_containerd_does_not_start_with_is_rolled_back(bare):
    before = on(GTX, f"cat {CONFIG}")
    with fault(GTX, "containerd-rejects-handler"):
        site("-l", GTX).failed("The config was rolled back, and containerd runs with that again")
        assert on(GTX, f"cat {CONFIG}") == before
        assert on(GTX, "systemctl is-active containerd") == "active"
        kubectl("wait", "--for=condition=Ready", f"node/{GTX}", "--timeout=10s")


def installed_from(source, folder):
    """The keywords that run a playbook with nothing of the checkout but its inventory, and no helm on the path."""
    path = os.pathsep.join(each for each in os.environ["PATH"].split(os.pathsep) if not shutil.which("helm", path=each))
    env = {"ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"), "HOME": str(folder), "PATH": path}
    galaxy("install", "--offline", source, cwd=folder, env={**os.environ, **env})
    return {"cwd": folder, "env": env}


def git_url_of_the_working_tree(folder):
    """The project's own repository would give its last commit, without the edits that are to be tested."""
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    git = ["git", "-C", folder, f"--work-tree={layout.PROJECT}", "-c", "user.name=test", "-c", "user.email="]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message=Copy"], check=True)
    return f"git+file://{folder}"


def galaxy(*arguments, **keywords):
    subprocess.run(
        [BIN / "ansible-galaxy", "collection", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        **keywords,
    )


def test_the_tarball_provisions_a_node_with_a_fetched_helm_behind_a_gate(bare, tmp_path):
    galaxy("build", "--output-path", tmp_path, cwd=layout.PROJECT)
    elsewhere = installed_from(next(tmp_path.glob("*.tar.gz")), tmp_path)

    def run(**variables):
        return play("gpufleet.cluster.site", "-l", T4, nvidia_device_plugin_gate=True, **elsewhere, **variables)

    def taints():
        return [taint["key"] for taint in get("node", T4)["spec"].get("taints", ())]

    run(nvidia_device_plugin_helm_checksum="0" * 64).failed("checksum")
    assert not list(tmp_path.rglob("linux-amd64/helm"))
    no_chart = run(nvidia_device_plugin_chart_repository="http://user:hunter2@127.0.0.1:28080/nowhere")
    assert "hunter2" not in no_chart.failed("Helm failed on the release nvdp").output
    with fault(T4, "gfd-silent"):
        assert run(gpu_validate_timeout=30).failed().errors == {T4: "gfd"}
        assert taints() == [GATE]
    run().passed()
    assert (offers(T4), taints()) == ({"gpu": 8}, [])


@pytest.mark.core
def test_a_git_url_provisions_the_rest(bare, lab, tmp_path):
    run = play("gpufleet.cluster.site", **installed_from(git_url_of_the_working_tree(tmp_path / "source"), tmp_path))
    assert max(run.passed().tasks.values()) <= MOST_TASKS, run.tasks
    assert offers(GTX) == {"gpu": 4}
    assert offers(A100) == {"mig-1g.5gb": 8, "mig-2g.10gb": 2, "mig-3g.20gb": 2}
    lab.is_standard = True


@pytest.mark.core
def test_a_second_run_changes_nothing_and_executes_one_module_on_each_gpu_node(bare):
    assert module_executions() == {fleet.running(node).ssh_port: 1 for node in (T4, GTX, A100)}

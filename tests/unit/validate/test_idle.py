"""GPUs that sit idle: environment files, pods' specs, processes and compute modes."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import from_nvidia_smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts import gpu_usage
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.environment import read_environment
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.command import Answer
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.plugin_config import GPU, PluginConfig, Sharing
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.environment import environment_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.idle import idle_findings
from support.cases import working_facts

UID = "0b1c2d3e-1111-2222-3333-444455556666"
WHOLE, SLICED, MPS = (
    PluginConfig("none", sharing, {})
    for sharing in (Sharing(), Sharing("time-slicing", ((GPU, 4),)), Sharing("mps", ((GPU, 4),)))
)


def two_gpus(**gpu):
    return working_facts("1eb8", "1eb8", gpu={"compute_capability": "7.5", **gpu}, cuda_version="12.2")


def ids(findings):
    findings = list(findings)
    assert all((finding.layer, finding.severity) == ("idle", "warning") for finding in findings)
    return [finding.id.removeprefix("idle.") for finding in findings]


@pytest.fixture
def environment(tmp_path):
    """Read /etc/environment and a profile script, where @ is a folder with CUDA 12 and 13 in it."""
    for version in ("12.8", "13.0"):
        (tmp_path / f"cuda-{version}/lib64").mkdir(parents=True)
        (tmp_path / f"cuda-{version}/lib64/libcudart.so.{version}.90").touch()
    (tmp_path / "profile.d").mkdir()

    def read(text, profile=""):
        (tmp_path / "environment").write_text(text.replace("@", str(tmp_path)))
        (tmp_path / "profile.d/site.sh").write_text(profile.replace("@", str(tmp_path)))
        return read_environment(tmp_path)

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CUDA_VISIBLE_DEVICES=NoDevFiles", ["hidden-on-node"]),
        ('CUDA_VISIBLE_DEVICES=""', ["hidden-on-node"]),
        ("export CUDA_VISIBLE_DEVICES=-1 # off", ["hidden-on-node"]),
        ("CUDA_VISIBLE_DEVICES=0,2", ["hidden-on-node"]),
        ("CUDA_VISIBLE_DEVICES=GPU-9", ["hidden-on-node"]),
        ("CUDA_VISIBLE_DEVICES=1", []),
        ("CUDA_VISIBLE_DEVICES=0,1,2,3", []),
        ("CUDA_VISIBLE_DEVICES=GPU-1", []),
        ("# CUDA_VISIBLE_DEVICES=", []),
        ("CUDA_VISIBLE_DEVICES= some-command", []),
        ("export CUDA_VISIBLE_DEVICES=$(pick-gpu)", []),
        ("if false; then\n  export CUDA_VISIBLE_DEVICES=\nfi", []),
        ("CUDA_VISIBLE_DEVICES=\nunset CUDA_VISIBLE_DEVICES", []),
        ("CUDA_VISIBLE_DEVICES='unclosed", []),
        ("CUDA_HOME=@/gone", ["cuda-missing"]),
        ("CUDA_HOME=@/cuda-11.8/\nexport LD_LIBRARY_PATH=${CUDA_HOME}/lib64:$LD_LIBRARY_PATH", ["cuda-missing"]),
        ("LD_LIBRARY_PATH=/nowhere/lib:@/cuda-12.8/extras/CUPTI/lib64", []),
        ("export LD_LIBRARY_PATH=$HOME/cuda/lib64", []),
        (
            "export LD_LIBRARY_PATH=@/cuda-13.0/lib64${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}",
            ["cuda-too-new-for-driver"],
        ),
        ("LD_LIBRARY_PATH=@/cuda-13.0/compat:@/cuda-13.0/lib64", []),
    ],
)
def test_an_environment_file(environment, text, expected):
    assert ids(environment_findings({**two_gpus(), "environment": environment(text)})) == expected


def test_a_later_file_wins_and_is_named(environment):
    record = {**two_gpus(compute_capability="7.0"), "environment": environment("CUDA_HOME=/x", "CUDA_HOME=@/cuda-13.0")}
    (finding,) = environment_findings(record)
    assert finding.id == "idle.cuda-too-new-for-card"
    assert "profile.d/site.sh" in finding.message


@pytest.mark.parametrize(
    "line",
    [
        "TOKEN=hunter2\nexport CUDA_VISIBLE_DEVICES=0 KEY=hunter2 # hunter2",
        "export CUDA_HOME=/opt/cuda;export KEY=hunter2",
        "export CUDA_HOME=/opt/cuda&&login hunter2",
        'export CUDA_VISIBLE_DEVICES="$(curl -u me:hunter2:x host)"',
        'export CUDA_HOME="$(curl ftp:/hunter2:x)"',
        "LD_LIBRARY_PATH=/opt/hunter2/lib:/opt/cuda/hunter2",
    ],
)
def test_nothing_else_of_an_environment_file_reaches_the_facts(environment, line):
    assert "hunter2" not in json.dumps(environment(line))


def pod(setting=None, gpus=1, **container):
    variables = [] if setting is None else [{"name": "CUDA_VISIBLE_DEVICES", **setting}]
    return {
        "metadata": {"namespace": "team", "name": "train", "uid": UID},
        "spec": {"containers": [{"name": "job", "env": variables, "resources": {"limits": {GPU: gpus}}, **container}]},
    }


@pytest.mark.parametrize(
    ("job", "config", "effect"),
    [
        (pod({}), None, "no GPU"),
        (pod({"value": "NoDevFiles"}), WHOLE, "no GPU"),
        (pod({"value": "1"}), WHOLE, "no GPU: the indexes there end at 0"),
        (pod({"value": "0"}, 2), WHOLE, "only 1 of 2 GPUs"),
        (pod({"value": "0"}, 2), SLICED, None),
        (pod({"value": "0"}), WHOLE, None),
        (pod({"value": "1"}, securityContext={"privileged": True}), WHOLE, None),
        (pod({"value": ""}, 0), WHOLE, None),
        (pod({"value": "$(RANK)"}), WHOLE, None),
        (pod({"valueFrom": {}}), WHOLE, None),
        (pod(), WHOLE, None),
    ],
)
def test_a_pod_s_spec(job, config, effect):
    findings = list(idle_findings(two_gpus(), [job], config))
    assert ids(findings) == ["hidden-in-pod"] * bool(effect)
    assert all("team/train" in each.message and each.message.endswith(effect) for each in findings)


class Samples:
    """An nvidia-smi that tells these percentages in turn."""

    def __init__(self, *percentages):
        self.left = list(percentages)

    def ask(self, *_arguments):
        return Answer(0, f"00000000:00:00.0, {self.left.pop(0)}")


@pytest.fixture
def holding(tmp_path, monkeypatch):
    """A record in which process 7 holds memory on the first GPU."""
    monkeypatch.setattr(gpu_usage, "SECONDS_BETWEEN_SAMPLES", 0)

    def read(cgroup, first, later, name="python"):
        (tmp_path / "7").mkdir()
        (tmp_path / "7/comm").write_text(f"{name}\n")
        (tmp_path / "7/cgroup").write_text(f"0::{cgroup}\n")
        record, smi = two_gpus(utilization=0, processes=[]), Samples(*later)
        record["gpus"][0].update(utilization=first, processes=[{"pid": pid, "memory_mib": 900} for pid in (7, 8)])
        gpu_usage.add_usage(record["gpus"], smi, tmp_path)
        assert smi.left == []
        return record

    return read


IN_POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-1.scope"


def test_memory_held_at_no_use_is_named_with_its_pod(holding):
    (finding,) = idle_findings(holding(IN_POD, 0, [0] * 4), [pod()], WHOLE)
    assert finding.message == "python (pid 7) in the pod team/train holds 900 MiB on GPU 0 at 0% use in 5 samples"


@pytest.mark.parametrize(("first", "later"), [(80, []), (0, [0, 35]), (None, []), (0, ["[N/A]"])])
def test_sampling_stops_once_a_gpu_is_not_seen_idle(holding, first, later):
    assert ids(idle_findings(holding(IN_POD, first, later), [pod()], WHOLE)) == []


def test_an_idle_process_outside_kubernetes_is_one_finding(holding):
    assert ids(idle_findings(holding("/user.slice", 0, [0] * 4), [], None)) == ["outside-kubernetes"]


def test_a_static_pod_is_inside_kubernetes(holding):
    static = pod()
    static["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "a1" * 16}
    (finding,) = idle_findings(holding(f"/kubepods/pod{'a1' * 16}/1", 0, [0] * 4), [static], WHOLE)
    assert "in the pod team/train" in finding.message


def test_the_mps_server_is_neither_sampled_nor_reported(holding):
    assert ids(idle_findings(holding(IN_POD, 0, [], "nvidia-cuda-mps"), [], MPS)) == []


def test_a_report_gives_compute_processes_without_their_command_lines(captures):
    (gpu,) = from_nvidia_smi((captures / "telegraf/rtx-4000-sff-ada-v13.xml").read_text())["gpus"]
    assert [process["memory_mib"] for process in gpu["processes"]] == [160, 183]
    assert gpu["processes"][0].keys() == {"pid", "memory_mib"}


@pytest.mark.parametrize(
    ("mode", "config", "expected"),
    [
        ("Exclusive_Process", SLICED, ["exclusive-mode"]),
        ("Exclusive_Process", MPS, []),
        ("Exclusive_Process", WHOLE, []),
        ("Exclusive_Process", None, []),
        ("Default", SLICED, []),
        ("Prohibited", None, ["compute-prohibited"]),
    ],
)
def test_compute_modes(mode, config, expected):
    assert ids(idle_findings(two_gpus(compute_mode=mode), [], config)) == expected

from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.known_logs import (
    KNOWN_LINES,
    Circumstances,
    explain_log,
)

SAMPLES = yaml.safe_load((Path(__file__).parents[2] / "data/known-log-lines.yml").read_text())
FAULTY = SAMPLES["faulty"]


def explained(name, **circumstances):
    return explain_log(FAULTY[name][0], Circumstances(**circumstances))


def test_every_entry_has_a_sample_and_a_name_of_its_own():
    assert sorted(known.name for known in KNOWN_LINES) == sorted(FAULTY)


@pytest.mark.parametrize("name", FAULTY)
def test_a_known_line_gives_its_cause_and_a_cure(name):
    for log in FAULTY[name]:
        explanation = explain_log(f"Starting.\n{log}\nShutting down.\n", Circumstances())
        assert explanation.name == name
        assert explanation.line in log.splitlines()
        assert "{" not in explanation.cause and "None" not in explanation.cause
        assert explanation.cure.endswith(".")


@pytest.mark.parametrize("log", SAMPLES["healthy"])
def test_what_a_working_program_prints_explains_nothing(log):
    assert explain_log(log, Circumstances()) is None
    assert explain_log(f"{log}\npanic: something new", Circumstances()) is None


def test_of_two_causes_the_later_speaks():
    first, second = FAULTY["driver-not-loaded"][0], FAULTY["dev-char-links"][0]
    assert explain_log(f"{first}\n{second}", Circumstances()).name == "dev-char-links"
    assert explain_log(f"{second}\n{first}", Circumstances()).name == "driver-not-loaded"


@pytest.mark.parametrize(
    ("kubelet", "words"),
    [
        ("v1.31.4+rke2r1", ["RKE2", "CONTAINERD_SOCKET to /run/k3s/containerd/containerd.sock", "/rancher/rke2/"]),
        ("v1.33.3+k3s1", ["/run/k3s/containerd/containerd.sock", "/rancher/k3s/"]),
        ("v1.31.2+k0s", ["/run/k0s/containerd.sock"]),
        ("v1.33.0", ["that kubelet uses", "MicroK8s"]),
    ],
)
def test_the_cure_for_containerds_socket_follows_the_distribution(kubelet, words):
    cure = explained("containerd-socket", kubelet_version=kubelet).cure
    assert [word for word in words if word not in cure] == []


def test_a_pod_is_told_to_set_a_runtime_class_only_if_it_has_none():
    assert "has no runtimeClassName" in explained("given-no-driver").cure
    cure = explained("given-no-driver", runtime_class="gpu").cure
    assert "runtime class gpu" in cure and "runtimeClassName" not in cure


def test_google_s_plugin_is_not_told_to_use_a_runtime_that_its_nodes_lack():
    circumstances = Circumstances(image="gke.gcr.io/nvidia-gpu-device-plugin@sha256:ab")
    cure = explain_log("failed to initialize nvml: ERROR_LIBRARY_NOT_FOUND", circumstances).cure
    assert "nvidia-driver-installer" in cure and "runtime" not in cure


def test_a_container_that_never_started_is_said_to_have_no_log():
    assert explained("ldconfig-fails", has_started=False).cause.endswith("never started and has no log")
    assert "no log" not in explained("ldconfig-fails").cause


def test_a_cause_quotes_what_the_line_names():
    assert "CUDA 12.8," in explained("cuda-too-new").cause
    assert "may not get nodefeatures" in explained("forbidden").cause
    assert "configmap time-slicing," in explained("volume-source-missing").cause
    assert "{image}" in explain_log("specified config {image} does not exist", Circumstances()).cause

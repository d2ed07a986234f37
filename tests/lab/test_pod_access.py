"""Each pod sees the cards that it asked for and no others, by CDI on gpu-a100 and by mounts on the other nodes."""

import os
import re

import pytest
from support.cluster import A100, GTX, T4, apply, get, job_spec, offers, on, reboot
from support.playbooks import site, validate

from lab.cluster import kubectl
from lab.process import wait_until

LISTING = "nvidia-smi -L; echo /dev/nvidia[0-9]*"


def seen(node, resource="gpu", count=1):
    """The cards and MIG profiles in a pod that asks for `count` and tries for all. A RuntimeClass must not matter."""
    names = {f"{node}-ordinary": None, f"{node}-with-class": "nvidia"}
    for name, runtime_class in names.items():
        spec = job_spec(node, resource, count) | {"runtimeClassName": runtime_class, "restartPolicy": "Never"}
        spec["containers"][0] |= {
            "command": ["sh", "-c", LISTING],
            "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}],
        }
        if not count:
            del spec["containers"][0]["resources"]
        apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    wait_until(lambda: all(get("pod", name)["status"]["phase"] == "Succeeded" for name in names), "the pods", 90)
    ordinary, with_class = (_listed(kubectl("logs", name)) for name in names)
    kubectl("delete", "pod", *names)
    assert ordinary == with_class
    return ordinary


def _listed(log):
    cards = len(re.findall(r"(?m)^GPU \d", log))
    assert len(re.findall(r"/dev/nvidia\d", log)) == cards
    return cards, re.findall(r"MIG (\S+) ", log)


def test_it_holds_after_a_reboot_and_after_changes_of_layout_and_driver(lab):
    lab.reset()
    lab.is_standard = False
    assert [seen(T4), seen(GTX, count=2), seen(A100, "mig-2g.10gb")] == [(1, []), (2, []), (1, ["2g.10gb"])]
    assert [seen(node, count=0) for node in (GTX, A100)] == [(0, [])] * 2

    for node in (T4, A100):
        reboot(node)
    validate(gpu_validate_smoke_test=True).passed()
    assert [seen(T4), seen(A100, "mig-3g.20gb"), seen(A100, count=0)] == [(1, []), (1, ["3g.20gb"]), (0, [])]

    hosts = {A100: {"gpu_mig": "all-3g.20gb", "gpu_replicas": 1}, GTX: {"nvidia_driver_branch": 470}}
    site(hosts=hosts, gpu_allow_disruption=True).passed()
    assert "470." in on(GTX, "cat /sys/module/nvidia/version")
    assert [seen(GTX), seen(A100, "mig-3g.20gb", 2)[1]] == [(1, []), ["3g.20gb"] * 2]

    hosts[A100] |= {"nvidia_driver_branch": 470, "gpu_mig": "all-disabled"}  # which takes it from CDI to mounts
    site(hosts=hosts, gpu_allow_disruption=True).passed()
    assert [seen(A100), seen(A100, count=0)] == [(1, []), (0, [])]


@pytest.mark.skipif(bool(os.environ.get("LAB_PROGRAMS")), reason="NVIDIA's plugin needs an MPS daemon on a real card")
def test_it_holds_with_mps(lab):
    lab.start(only=["control", T4, A100])
    mps = {"gpu_sharing": "mps", "gpu_replicas": 4}
    site("-l", f"{T4},{A100}", hosts={T4: mps, A100: {**mps, "gpu_mig": "all-disabled"}}).passed()
    assert offers(A100) == {"gpu": 8}
    assert [seen(node, count=count) for node in (T4, A100) for count in (1, 0)] == [(1, []), (0, [])] * 2

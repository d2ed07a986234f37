"""The one rule, for validation and for job fit, on GPU pods that miss their RuntimeClass."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.runtime_class import (
    misses_runtime_class,
    needed_runtime_class,
)
from support.workloads import pod, spec


def program(runtime_class=None, **variables):
    env = [{"name": name, "value": value} for name, value in variables.items()]
    return pod({"runtimeClassName": runtime_class, "containers": [{"name": "main", "env": env}]})


@pytest.mark.parametrize(
    ("plugin", "toolkit", "device_list", "needed"),
    [
        (program("nvidia"), None, None, "nvidia"),
        (program(), None, None, None),
        (program("nvidia", DEVICE_LIST_STRATEGY="cdi-annotations,cdi-cri"), None, None, None),
        (program("nvidia"), None, ["cdi-cri"], None),
        (program("nvidia", DEVICE_LIST_STRATEGY="envvar"), None, "cdi-cri", "nvidia"),
        (program("nvidia"), program(), None, None),
        (program("nvidia"), program(CONTAINERD_SET_AS_DEFAULT="false"), None, "nvidia"),
    ],
)
def test_nvidia_s_own_pods_tell_whether_a_class_is_needed(plugin, toolkit, device_list, needed):
    assert needed_runtime_class(plugin, toolkit, device_list) == needed


def test_only_a_gpu_pod_on_the_plain_runtime_misses_it():
    assert misses_runtime_class(pod(spec()), "nvidia")
    assert misses_runtime_class(pod(spec(runtimeClassName="runc")), "nvidia")
    assert not misses_runtime_class(pod(spec(runtimeClassName="nvidia-cdi")), "nvidia")
    assert not misses_runtime_class(pod(spec(0)), "nvidia")
    assert not misses_runtime_class(pod(spec()), None)

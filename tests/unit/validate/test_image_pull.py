"""An image that cannot be pulled gets the cause that the registry or the runtime gave."""

import pytest
from support.gpu_stacks import Stack, container

BACKING_OFF = {"ready": False, "state": {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling"}}}


def error_after(answer, name="nvidia-device-plugin-ctr", image="registry.example/plugin:v0.18.0"):
    stack = Stack()
    stack.node(offers=0, labels={"nvidia.com/gpu.present": "true"})
    pod = stack.place(stack.workload(name, container(name, image)), states={name: BACKING_OFF})
    for event in (f'Failed to pull image "{image}": {answer}', "Error: ErrImagePull", "Error: ImagePullBackOff"):
        stack.warn(pod, event)
    return stack.error()


@pytest.mark.parametrize(
    ("answer", "cause", "cure"),
    [
        ("reading manifest v0.18.0 in registry.example/plugin: manifest unknown", "no such image", "name or tag"),
        ("no match for platform in manifest: not found", "kind of CPU", "amd64"),
        ("failed to authorize: unexpected status: 401 Unauthorized", "refuses", "pull secret"),
        ("failed to authorize: failed to fetch token: dial tcp 192.0.2.1:443: i/o timeout", "reach the reg", "DNS"),
        ("tls: failed to verify certificate: x509: unknown authority", "trusted", "certificate authority"),
        ("429 Too Many Requests", "how often", "mirror"),
        ("write /var/lib/containerd/x: no space left on device", "disk is full", "Free space"),
        ("something new", "cannot pull", "Check the image's name"),
    ],
)
def test_the_answer_is_quoted_and_explained(answer, cause, cure):
    error = error_after(answer)
    assert (error.id, error.message.endswith(answer)) == ("plugin.image", True)
    assert (cause in error.message, cure in error.next) == (True, True)


@pytest.mark.parametrize(
    ("tag", "cause", "cure"),
    [
        ("570.172.08-rhel9.6", "the node's system, rhel9.6", "driver.version"),
        ("580-6.8.0-45-generic-ubuntu24.04", "the kernel 6.8.0-45-generic on ubuntu24.04", "driver.usePrecompiled"),
    ],
)
def test_a_missing_driver_image_is_missing_for_a_system_or_for_a_kernel(tag, cause, cure):
    error = error_after("not found", "nvidia-driver-ctr", f"registry.example:5000/driver:{tag}")
    assert (error.id, cause in error.message, cure in error.next) == ("driver.pod-down", True, True)

"""Crashes rebuilt from public reports reach their cause and cure through validation. The answers are model-labelled."""

import pytest
from support.gpu_stacks import WORKING, Stack, container, crashing, gfd_labels, never_started

HOOK = "OCI runtime create failed: error running hook #0: exit status 1, stdout: , stderr: nvidia-container-cli: "
PLUGIN = "nvidia-device-plugin-ctr"


def check(stack, cause, cure):
    error = stack.error()
    assert cause in error.message, error
    assert cure in error.next, error


def crash(stack, daemonset, name, log):
    pod = stack.place(daemonset, states={name: crashing()})
    stack.says(pod, name, log, previous=True)


@pytest.mark.parametrize(
    ("message", "cause", "cure"),
    [
        pytest.param(
            f"{HOOK}mount error: open failed: /sys/fs/cgroup/devices/system.slice/containerd.service/"
            "kubepods-besteffort-pod1.slice/devices.allow: no such file or directory: unknown",
            "kubelet uses systemd's cgroups and the runtime handler does not",
            "SystemdCgroup = true",
            id="github.com/NVIDIA/nvidia-container-runtime/issues/127",
        ),
        pytest.param(
            f"{HOOK}container error: cgroup subsystem devices not found: unknown",
            "too old for the node's cgroup v2",
            "Upgrade the container toolkit",
            id="github.com/NVIDIA/k8s-device-plugin/issues/324",
        ),
        pytest.param(
            f"{HOOK}requirement error: unsatisfied condition: arch>=7.0",
            "compute capability 7.0",
            "an image that supports the card",
            id="github.com/NVIDIA/gpu-operator/issues/420",
        ),
    ],
)
def test_a_plugin_that_never_starts(message, cause, cure):
    stack = Stack()
    stack.node(offers=0)
    stack.place(stack.static_plugin(), states={PLUGIN: never_started(message)})
    check(stack, cause, cure)


@pytest.mark.parametrize(
    ("log", "cause", "cure"),
    [
        pytest.param(
            "Starting FS watcher.\nError: failed to create FS watcher: too many open files",
            "run out of inotify",
            "fs.inotify.max_user_instances",
            id="github.com/NVIDIA/gpu-operator/issues/441",
        ),
        pytest.param(
            "error starting plugins: unable to create plugin manager: nvml init failed: ERROR_LIBRARY_NOT_FOUND",
            "was given no driver",
            "SYS_ADMIN",
            id="github.com/NVIDIA/k8s-device-plugin/issues/856",
        ),
    ],
)
def test_a_plugin_that_crashes(log, cause, cure):
    stack = Stack()
    stack.node(offers=0)
    stack.add("runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    crash(stack, stack.static_plugin(runtimeClassName="nvidia"), PLUGIN, log)
    check(stack, cause, cure)


@pytest.mark.parametrize(
    ("log", "cause", "cure"),
    [
        pytest.param(
            "E1201 08:00:00.1 1 register.go:130] nvml get memory error ret=Not Supported\npanic: 0",
            "shares the system's memory",
            "preConfiguredDeviceMemory",
            id="github.com/Project-HAMi/HAMi/issues/1511",
        ),
        pytest.param(
            "E0821 10:02:57.2 1 factory.go:93] Failed to initialize NVML: ERROR_UNKNOWN.",
            "may not open the GPU's device files",
            "make the container privileged",
            id="github.com/Project-HAMi/HAMi/issues/452",
        ),
    ],
)
def test_hami_s_plugin_crashes(log, cause, cure):
    stack = Stack()
    stack.node(offers=0, labels={"gpu": "on"})
    crash(stack, stack.hami(), "device-plugin", log)
    check(stack, cause, cure)


def test_gfd_is_not_in_the_plugin_s_image():
    """github.com/NVIDIA/k8s-device-plugin/issues/1081, whose thread does not settle the cause"""
    stack, name = Stack(), "gpu-feature-discovery-ctr"
    stack.node(offers=1, labels=gfd_labels(1))
    stack.place(stack.static_plugin())
    message = 'starting container process caused: exec: "gpu-feature-discovery": executable file not found in $PATH'
    gfd = stack.workload("gfd", container(name, "registry.example/nvidia/k8s-device-plugin:v0.14.5"))
    stack.place(gfd, states={name: never_started(message)})
    check(stack, "the image has no gpu-feature-discovery", "the chart's own version")


@pytest.mark.parametrize(
    ("part", "name", "log", "cause", "cure"),
    [
        pytest.param(
            "driver",
            "nvidia-driver-ctr",
            "Resolving Linux kernel version...\nCould not resolve Linux kernel version\nUnloading NVIDIA driver...",
            "finds no headers for the node's running kernel",
            "Upgrade the node to a current kernel",
            id="github.com/NVIDIA/gpu-operator/issues/85",
        ),
        pytest.param(
            "toolkit",
            "driver-validation",
            'level=info msg="Error: error validating driver installation: error creating symlink creator: failed to '
            'create device node nvidiactl: failed to determine major: invalid device node"',
            "cannot make the driver's device files",
            "Upgrade the GPU Operator",
            id="github.com/NVIDIA/gpu-operator/issues/1015",
        ),
    ],
)
def test_a_part_of_the_operator_crashes(part, name, log, cause, cure):
    stack, waits = Stack(), {"toolkit-validation": WORKING}
    states = {"validator": {"driver-validation": WORKING}, "plugin": waits, "gfd": waits, part: {name: crashing()}}
    states["validator"] |= states[part]  # the toolkit's pod and the validator's start with the same step
    for pod in stack.operator(stack.node(), (part, "validator", "plugin", "gfd"), **states).values():
        stack.says(pod, name, log, previous=True)
    check(stack, cause, cure)

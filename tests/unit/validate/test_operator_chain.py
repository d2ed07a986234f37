"""The GPU Operator's pods wait for one another. The error names the one that fails."""

import pytest
from support.api import over_ssh
from support.gpu_stacks import GPU, NOT_YET, WORKING, Stack, crashing, gfd_labels, never_started
from support.recorded_cluster import SHARED_T4

WAITS = {"toolkit-validation": WORKING}
WAITS_FOR_DRIVER = {"driver-validation": WORKING}
WITH_DRIVER = ("driver", "toolkit", "validator", "plugin", "gfd")


def serving(**states):
    stack = Stack()
    return stack, stack.operator(stack.node(offers=8, labels=gfd_labels(8)), **states)


def test_a_healthy_operator_passes():
    stack, _pods = serving(parts=WITH_DRIVER)
    stack.operator_test("nvidia-cuda-validator", "cuda-validation", WORKING)["status"]["phase"] = "Succeeded"
    assert stack.findings() == {}
    assert stack.verdicts()["node1"].offering.kind == "operator"


@pytest.mark.parametrize("surveys", [(), [over_ssh(SHARED_T4, gpus=[], driver={"state": "absent", "message": ""})]])
def test_a_crashing_cuda_test_fails_a_node_that_offers_all_its_cards(surveys):
    stack, _pods = serving(parts=WITH_DRIVER, validator={"cuda-validation": WORKING})
    test = stack.operator_test("nvidia-cuda-validator", "cuda-validation", crashing())
    stack.says(test, "cuda-validation", "Failed to allocate device vector A (error code system not yet initialized)!")
    error = stack.error(*surveys)
    assert error.id == "operator.cuda-test-failed"
    assert "system not yet initialized" in error.message
    assert "Fabric Manager" in error.next


def test_a_cuda_step_that_has_not_passed_is_red_while_its_test_pod_is_away():
    stack, _pods = serving(validator={"cuda-validation": crashing()})
    assert stack.error().id == "operator.validator-down"


def test_a_failed_test_pod_that_a_later_pass_left_behind_is_no_error():
    stack, _pods = serving()
    stack.operator_test("nvidia-cuda-validator", "cuda-validation", crashing())["status"]["phase"] = "Failed"
    assert stack.error() is None


def test_the_validator_s_failing_step_is_named_and_not_the_plugin_that_waits_for_it():
    stack, step = Stack(), never_started('exec: "nvidia-smi": executable file not found in $PATH')
    stack.operator(stack.node(), plugin=WAITS, gfd=WAITS, validator={"toolkit-validation": step})
    error = stack.error()
    assert error.id == "operator.validator-down"
    for words in ("nvidia-operator-validator", "toolkit-validation", '"nvidia-smi": executable file not found'):
        assert words in error.message


def test_a_toolkit_that_misses_containerd_gets_the_paths_of_the_node_s_distribution():
    stack, node = Stack(), {"kubeletVersion": "v1.31.4+rke2r1"}
    toolkit = {"nvidia-container-toolkit-ctr": crashing()}
    pods = stack.operator(stack.node(**node), plugin=WAITS, gfd=WAITS, validator=WAITS, toolkit=toolkit)
    line = "unable to signal containerd: dial unix /runtime/sock-dir/containerd.sock: connect: no such file"
    stack.says(pods["toolkit"], "nvidia-container-toolkit-ctr", line, previous=True)
    error = stack.error()
    assert error.id == "toolkit.pod-down"
    assert "CONTAINERD_SOCKET to /run/k3s/containerd/containerd.sock" in error.next
    assert "/var/lib/rancher/rke2/" in error.next


def test_a_plugin_that_crashes_comes_before_the_validator_that_waits_for_it():
    stack = Stack()
    pods = stack.operator(
        stack.node(), plugin={"nvidia-device-plugin": crashing()}, validator={"plugin-validation": WORKING}
    )
    stack.says(pods["plugin"], "nvidia-device-plugin", "error getting device memory: Not Supported")
    error = stack.error()
    assert error.id == "plugin.crashing"
    assert "0.17.4 or later" in error.next


def test_a_driver_pod_that_is_still_building_comes_before_all_that_cannot_start_without_it():
    stack, no_sandbox = Stack(), {"driver-validation": NOT_YET}
    states = {"driver": {"nvidia-driver-ctr": WORKING}, "toolkit": WAITS_FOR_DRIVER, "validator": no_sandbox}
    pods = stack.operator(stack.node(), WITH_DRIVER, **states)
    stack.warn(pods["validator"], 'Failed to create pod sandbox: no runtime for "nvidia" is configured')
    stack.says(pods["driver"], "nvidia-driver-ctr", "Could not resolve Linux kernel version")
    error = stack.error()
    assert error.id == "driver.pod-down"
    assert "no headers" in error.message


def test_a_handler_that_the_toolkit_did_not_add_is_read_from_the_validator_s_event():
    stack = Stack()
    pods = stack.operator(
        stack.node(), validator={"driver-validation": NOT_YET}, plugin={"toolkit-validation": NOT_YET}
    )
    stack.warn(pods["validator"], 'Failed to create pod sandbox: no runtime for "nvidia" is configured')
    assert "has no handler named nvidia" in stack.error().message


def test_a_validator_that_is_absent_is_the_cause_only_of_a_plugin_that_waits():
    stack, _pods = serving(validator=None)
    assert stack.findings()["operator.validator-down"].severity == "warning"
    stack = Stack()
    stack.operator(stack.node(), validator=None, plugin=WAITS)
    assert stack.error().id == "operator.validator-down"


def test_a_plugin_test_that_finds_every_gpu_taken_is_no_error_and_one_that_crashes_is():
    stack, _pods = serving(validator={"plugin-validation": WORKING})
    test = stack.operator_test("nvidia-device-plugin-validator", "plugin-validation", crashing())
    assert stack.error().id == "operator.validator-down"
    test["status"] = {"phase": "Failed", "reason": f"OutOf{GPU}"}
    assert list(stack.findings()) == ["operator.not-checked"]


@pytest.mark.parametrize(
    ("log", "quote", "advice"),
    [
        ("fabric manager NVIDIA GPU driver interface version 1.2 doesn't match", "version 1.2", "driver.version"),
        ("request to query NVSwitch device information failed", "query NVSwitch", "delete that pod"),
        ("Starting NVIDIA fabric manager daemon...", "yet initialized)!", "/var/log/fabricmanager.log in the node's"),
    ],
)
def test_fabric_manager_in_a_ready_driver_pod_is_not_mended_by_a_package(log, quote, advice):
    stack, pods = serving(parts=WITH_DRIVER, validator={"cuda-validation": WORKING})
    test = stack.operator_test("nvidia-cuda-validator", "cuda-validation", crashing())
    stack.says(test, "cuda-validation", "Failed to allocate device vector A (error code system not yet initialized)!")
    stack.says(pods["driver"], "nvidia-driver-ctr", f"{log}\nDone, now waiting for signal")
    error = stack.error()
    assert (quote in error.message, advice in error.next, "Install" in error.next) == (True, True, False)

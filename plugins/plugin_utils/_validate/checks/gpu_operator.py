"""The GPU Operator's chain. Each of its pods waits for the one before, so the first that is stuck is the cause.

driver -> toolkit -> the validator's driver and toolkit steps -> plugin -> its CUDA step -> its plugin step
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._cluster.nvidia_workloads import DRIVER, MIG_MANAGER, OPERAND_LABELS, PLUGIN, TOOLKIT, VALIDATOR
from ..._k8s.objects import KubeObject, condition, labels_of
from ..cluster_view import CUDA_TEST, PLUGIN_TEST, ClusterView
from ..finding import Finding
from ..known_lines.driver import FABRIC_VERSIONS_DIFFER, INSTALL_FABRIC_MANAGER
from ..node_jobs import is_rejected
from .container_words import quoted
from .plugin import daemonset_for, program_findings, serves
from .pod import PodOnNode, failed_run, is_ready, pods_on, unfinished_init, why_unready, with_known_cause

DRIVER_STEP, TOOLKIT_STEP = "driver-validation", "toolkit-validation"
CUDA_STEP, PLUGIN_STEP = "cuda-validation", "plugin-validation"
MIG_LAYOUT, MIG_MANAGER_STATE = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
FABRIC_TROUBLE = re.compile(r"(?i)(?=.*(fabric.?manager|nvswitch|ib_umad))(?=.*(fail|error|not (found|loaded)))")


def findings_before_plugin(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """Google's driver installer counts as a driver pod too."""
    validator = _stuck_validator(node, view)
    step = unfinished_init(validator.pod) if validator else None
    if serves(DRIVER, node, view):
        yield from program_findings(DRIVER, node, view, None)
    if step and step["name"] == DRIVER_STEP and failed_run(step):
        yield from program_findings(VALIDATOR, node, view, None)
    for program in (VALIDATOR, TOOLKIT):
        yield from _waiting_for_driver(program, node, view)
    if serves(TOOLKIT, node, view):
        yield from program_findings(TOOLKIT, node, view, None)
    if validator and not (step and step["name"] in (CUDA_STEP, PLUGIN_STEP)):
        yield from program_findings(VALIDATOR, node, view, None)
    if view.running(VALIDATOR) and not view.on_node(VALIDATOR, node):
        if _plugin_waits(node, view):
            yield from program_findings(VALIDATOR, node, view, None)
        elif serves(VALIDATOR, node, view):
            yield from (found._replace(severity="warning") for found in program_findings(VALIDATOR, node, view, None))


def operator_state_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """What the Operator's managers say in the Node's labels."""
    labels = labels_of(node)
    if (state := labels.get(MIG_MANAGER_STATE, "success")) != "success":
        finding = Finding("mig.manager", f"the GPU Operator's MIG manager says {state}", None, "success", state)
        if config := labels.get(MIG_LAYOUT):
            finding = finding._replace(message=f"{finding.message} for the layout {config}")
        manager = daemonset_for(MIG_MANAGER, node, view)
        yield with_known_cause(finding, manager, node, view) if manager else finding
    pause = labels.get(f"{OPERAND_LABELS}device-plugin", "")
    if "paused-for-" in pause and any(daemonset.is_operand for daemonset in view.running(PLUGIN)):
        message = f"the GPU Operator has taken its pods off the node ({pause}), and has not put them back"
        yield Finding("operator.paused", message, None, "true", pause)


def cuda_test_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    """The plugin offers cards on which CUDA does not start, so only this test shows that fault."""
    for test in _unfinished_tests(CUDA_TEST, node, view):
        finding = why_unready(test)
        message = f"the GPU Operator's own CUDA test does not pass: {finding.message}"
        yield _with_fabric_manager(finding._replace(id="operator.cuda-test-failed", message=message), node, view)
    if _validator_step(node, view) == CUDA_STEP:
        yield from (_with_fabric_manager(found, node, view) for found in program_findings(VALIDATOR, node, view, None))


def plugin_test_findings(node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    for test in _unfinished_tests(PLUGIN_TEST, node, view):
        # It names its node, so kubelet turns it away when jobs hold all the GPUs.
        if is_rejected(test.pod) or condition(test.pod, "PodScheduled").get("status") == "False":
            yield Finding("operator.not-checked", "the GPU Operator's test of the plugin could not get a GPU")
            return
        yield why_unready(test)._replace(id="operator.validator-down")
    if _validator_step(node, view) == PLUGIN_STEP:
        yield from program_findings(VALIDATOR, node, view, None)


def _with_fabric_manager(finding: Finding, node: KubeObject, view: ClusterView) -> Finding:
    """The driver's pod runs Fabric Manager, and is Ready even when that did not start."""
    for driver in _placed(DRIVER, node, view):
        lines = view.log(driver.pod, driver.main_container, False).splitlines()
        if said := [line for line in lines if re.search(FABRIC_VERSIONS_DIFFER.pattern, line, re.IGNORECASE)]:
            advice = "Fabric Manager and the driver both come in the driver's image. Choose another in driver.version."
        elif finding.next == INSTALL_FABRIC_MANAGER:
            said = list(filter(FABRIC_TROUBLE.match, lines))
            advice = f"Read /var/log/fabricmanager.log in {driver.where}. A B200 also needs the module ib_umad."
            advice += " Then delete that pod, which starts Fabric Manager again."
        else:
            continue
        quote = f" The driver pod logged: {quoted(said[-1])}" if said else ""
        return finding._replace(message=finding.message + quote, next=advice)
    return finding


def _placed(program: str, node: KubeObject, view: ClusterView) -> Iterator[PodOnNode]:
    for daemonset in view.running(program):
        yield from pods_on(daemonset, node, view)


def _stuck_validator(node: KubeObject, view: ClusterView) -> PodOnNode | None:
    return next((placed for placed in _placed(VALIDATOR, node, view) if not is_ready(placed.pod)), None)


def _validator_step(node: KubeObject, view: ClusterView) -> str | None:
    validator = _stuck_validator(node, view)
    step = unfinished_init(validator.pod) if validator else None
    return step["name"] if step else None


def _waits_in(step: str, placed: PodOnNode) -> bool:
    status = unfinished_init(placed.pod)
    return bool(status and status["name"] == step and "running" in status["state"] and not failed_run(status))


def _plugin_waits(node: KubeObject, view: ClusterView) -> bool:
    return any(_waits_in(TOOLKIT_STEP, placed) for placed in _placed(PLUGIN, node, view))


def _waiting_for_driver(program: str, node: KubeObject, view: ClusterView) -> Iterator[Finding]:
    for placed in _placed(program, node, view):
        if not _waits_in(DRIVER_STEP, placed):
            continue
        message = f"the {program} pod waits in {DRIVER_STEP} for a working driver"
        if serves(DRIVER, node, view):
            advice = "Run nvidia-smi in the node's driver pod. If that works, delete the pod that waits."
        else:
            message = f"no driver pod is meant for the node, and {message} on the host"
            advice = None
        yield placed.running_log(DRIVER_STEP).added_to(Finding("operator.no-driver", message, advice, "a driver", None))


def _unfinished_tests(test: str, node: KubeObject, view: ClusterView) -> Iterator[PodOnNode]:
    has_passed = view.on_node(VALIDATOR, node) and not _stuck_validator(node, view)
    for pod in view.test_pods(test, node):
        phase = pod["status"].get("phase")
        is_left_over = phase == "Failed" and has_passed
        has_finished = phase == "Succeeded" or (phase == "Running" and not unfinished_init(pod))
        if not has_finished and not is_left_over:
            where = f"the node's {test} pod in the namespace {pod['metadata']['namespace']}"
            yield PodOnNode(pod, node, view, test, test, where, pod["spec"].get("runtimeClassName", ""))

"""A pod's status, as kubelet would report an outcome."""

from datetime import datetime, timedelta

from lab.light.programs import KubeObject, Outcome, main_container


def pod_status(pod: KubeObject, outcome: Outcome, since: str) -> KubeObject:
    initializers, main_name = pod["spec"].get("initContainers", ()), main_container(pod)["name"]
    # These programs never reload, so a roll need not wait for them to settle.
    started = f"{datetime.fromisoformat(since) - timedelta(seconds=10):%Y-%m-%dT%H:%M:%SZ}"
    completed = {"terminated": {"exitCode": 0, "reason": "Completed"}}

    def container_status(container: KubeObject) -> KubeObject:
        status = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
        if outcome.waits_for:
            is_held_up = initializers and container is not initializers[0]
            reason = "PodInitializing" if is_held_up else outcome.waits_for
            return {**status, "ready": False, "state": {"waiting": {"reason": reason}}}
        if container in initializers or outcome.has_finished:
            return {**status, "ready": not outcome.has_finished, "state": completed}
        if outcome.crash and container["name"] == main_name:
            # No log can be read here, so the last words come as the termination message.
            last = {"terminated": {"exitCode": 1, "reason": "Error", "message": outcome.crash}}
            waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
            return {**status, "ready": False, "restartCount": 2, "state": waiting, "lastState": last}
        return {**status, "ready": True, "state": {"running": {"startedAt": started}}}

    ready = str(not (outcome.waits_for or outcome.crash or outcome.has_finished))
    conditions = {"PodScheduled": "True", "ContainersReady": ready, "Ready": ready}
    return {
        "phase": "Pending" if outcome.waits_for else "Succeeded" if outcome.has_finished else "Running",
        "conditions": [
            {"type": kind, "status": value, "lastTransitionTime": since} for kind, value in conditions.items()
        ],
        "initContainerStatuses": [container_status(container) for container in initializers],
        "containerStatuses": [container_status(container) for container in pod["spec"]["containers"]],
    }

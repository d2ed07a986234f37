"""Kubernetes's own kinds of workload."""

from __future__ import annotations

import re

from ..fields import Field
from ..pod import parse_pod
from ..workload import Group, Kind, Shape, Surge, suspension_notes, template_group

JOB_KEYS = """
    activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy manualSelector maxFailedIndexes
    podFailurePolicy podReplacementPolicy scheduling successPolicy ttlSecondsAfterFinished
"""
RECREATE = "Set strategy.type to Recreate, or strategy.rollingUpdate.maxUnavailable to 1"


def replicated_group(spec: Field) -> Group:
    """The replicas and the template of a Deployment and its like."""
    group = template_group("pod", spec.at("replicas").replicas(1), spec.at("template"))
    spec.at("selector", "matchExpressions")
    labels = spec.at("template", "metadata", "labels")
    for key, wanted in spec.at("selector", "matchLabels").entries().items():
        if labels.child(key).text() != wanted.text():
            raise wanted.error(
                "is not among the template's labels, so the API server would refuse it. This selector chooses pods: "
                "a choice of nodes belongs under nodeSelector, in the pod's spec"
            )
    return group


def job_group(spec: Field) -> Group:
    spec.has_no_keys_but(f"{JOB_KEYS} selector suspend")
    at_once = spec.at("parallelism").replicas(1)
    return template_group("pod", min(at_once, spec.at("completions").ceiling()), spec.at("template"))


def deployment_surge(strategy: Field, replicas: int, cure: str) -> Surge | None:
    if strategy.at("type").one_of("", "RollingUpdate", "Recreate") == "Recreate":
        return None
    return rolling_surge(strategy.at("rollingUpdate"), replicas, cure)


def rolling_surge(
    limits: Field, replicas: int, cure: str, default_surge: str = "25%", default_unavailable: str = "25%"
) -> Surge | None:
    """As the controllers round them: maxSurge up, and maxUnavailable down."""
    surge = -(-_hundredths(limits.at("maxSurge"), default_surge, replicas) // 100)
    unavailable = _hundredths(limits.at("maxUnavailable"), default_unavailable, replicas) // 100
    if not surge or not replicas:
        return None
    return Surge(min(surge, replicas), 0 if unavailable else 1, cure)


def _hundredths(limit: Field, default: str, replicas: int) -> int:
    """Of a pod."""
    match = re.fullmatch(r"([0-9]{1,9})(?:\.0+)? *(%?)", limit.text() or default)
    if not match:
        raise limit.error(f"is {limit.value!r:.60}. Set it to a whole number, or to a percentage such as 25%")
    return int(match[1]) * (replicas if match[2] else 100)


def _pod(item: Field) -> Shape:
    return Shape([Group("pod", 1, parse_pod(item.at("spec"), item.at("metadata")))])


def _deployment(item: Field) -> Shape:
    spec = item.at("spec")
    spec.has_no_keys_but("minReadySeconds paused progressDeadlineSeconds revisionHistoryLimit")
    group = replicated_group(spec)
    return Shape([group._replace(surge=deployment_surge(spec.at("strategy"), group.replicas, RECREATE))])


def _stateful_set(item: Field) -> Shape:
    spec = item.at("spec")
    spec.has_no_keys_but(
        "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy revisionHistoryLimit "
        "serviceName updateStrategy"
    )
    return Shape(
        [replicated_group(spec)], not_checked=["volume claims"] if spec.at("volumeClaimTemplates").value else []
    )


def _replica_set(item: Field) -> Shape:
    item.at("spec").has_no_keys_but("minReadySeconds")
    return Shape([replicated_group(item.at("spec"))])


def _replication_controller(item: Field) -> Shape:
    spec = item.at("spec")
    spec.has_no_keys_but("minReadySeconds selector")
    return Shape([template_group("pod", spec.at("replicas").replicas(1), spec.at("template"))])


def _job(item: Field) -> Shape:
    return Shape([job_group(item.at("spec"))], suspension_notes(item.at("spec", "suspend")))


def _cron_job(item: Field) -> Shape:
    spec = item.at("spec")
    spec.has_no_keys_but(
        "concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds successfulJobsHistoryLimit timeZone"
    )
    return Shape([job_group(spec.at("jobTemplate", "spec"))], suspension_notes(spec.at("suspend")))


POD = Kind("", "Pod", _pod)
KINDS = (
    POD,
    Kind("apps", "Deployment", _deployment, controller="ReplicaSet"),
    Kind("apps", "StatefulSet", _stateful_set),
    Kind("apps", "ReplicaSet", _replica_set),
    Kind("", "ReplicationController", _replication_controller),
    Kind("batch", "Job", _job),
    Kind("batch", "CronJob", _cron_job),
)

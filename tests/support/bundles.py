"""Bundles for tests: of a cluster in memory, and of the machine that runs them under a stand-in nvidia-smi."""

import json
import tarfile

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.bundle import (
    as_files,
    from_files,
    without_secrets,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.stored_cluster import (
    CopyingCluster,
    StoredCluster,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.survey import surveyed
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.portable import NO_INTENT
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate

from support.cases import settings
from support.playbooks import play

AT_ONCE = settings(gpu_validate_timeout=0)


def evidence_of(name, facts=None, raw=None, **fields):
    unset = dict.fromkeys(("reason", "address", "bug_report"))
    return {"host": name, "state": "read", "intent": NO_INTENT, "facts": facts, "raw": raw, **unset, **fields}


def bundle_of(kube, surveys, hosts=()):
    gpus = [gpu for survey in surveyed(surveys) for gpu in survey["facts"]["gpus"]]
    users = {each.get("pod_uid") for gpu in gpus for each in gpu.get("processes", ())} - {None}
    copy = CopyingCluster(kube, users)
    validate(copy, AT_ONCE, surveys, False)
    bundle = {"time": "2026-01-01T12:00:00Z", "hosts": list(hosts), "cluster": copy.snapshot, "why_no_cluster": None}
    return without_secrets(bundle, copy.credentials)


def from_a_bundle(kube, surveys):
    """Each host's findings, with only what a bundle keeps of the cluster."""
    stored = StoredCluster(from_files(as_files(bundle_of(kube, surveys)))["cluster"])
    return [judged.verdict.findings for judged in validate(stored, AT_ONCE, surveys, False)]


def content_of(path):
    """Its names and its files as one text."""
    with tarfile.open(path) as archive:
        return "\n".join(f"{member.name}\n{archive.extractfile(member).read().decode()}" for member in archive)


def judged(path, **variables):
    """The JSON report of validate.yml, given nothing but the bundle."""
    report = path.with_name("of-the-bundle.json")
    report.unlink(missing_ok=True)
    run = play(
        "validate.yml",
        inventory=False,
        gpu_validate_bundle=str(path),
        gpu_validate_report_json=str(report),
        **variables,
    )
    assert report.exists(), run.output
    found = json.loads(report.read_text())
    assert bool(run.status) != found["passed"], run.output
    return found


def collected(path, *options, **keywords):
    play("collect.yml", *options, gpu_collect_output=str(path), **keywords).passed()
    return path

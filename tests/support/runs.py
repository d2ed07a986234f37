"""A run without Ansible, for the real planner and the real steps."""

import tempfile
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.context import Context
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.fleet_steps import GOALS, goal_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.planner import make_plan
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run import Run

EVERY_PART = ("driver", "toolkit", "mig", "rdma", "plugin")
_ROOT = tempfile.TemporaryDirectory(prefix="gpufleet-runs-")


def opened(goal, surveys, settings, kube=None, tags=EVERY_PART, is_preview=False):
    """The context of a new run whose hosts have been read. Its `said` is what it has printed."""
    opening = {"goal": goal, "hosts": [survey["host"] for survey in surveys], "is_preview": is_preview}
    surveying = GOALS[goal].surveying(settings, tags)
    run = Run.open(Path(tempfile.mkdtemp(dir=_ROOT.name)), {**opening, "tags": list(tags), "surveying": surveying})
    for survey in surveys:
        run.note("survey", survey, survey["host"])
    said = []
    if settings["gpu_change_log"] is None:
        settings = {**settings, "gpu_change_log": str(run.folder / "changes.jsonl")}
    context = Context(run, settings, said.extend, said.append)
    context.said = said
    if kube:
        context.kube = kube
    return context


def plan_of(goal, surveys, settings, kube=None, tags=EVERY_PART):
    return make_plan(goal_of(opened(goal, surveys, settings, kube, tags)), surveys)[0]

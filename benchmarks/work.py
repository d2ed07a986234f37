"""What gpu_plan and gpu_validate do, without Ansible around them. It prints what it did as JSON, on its last line."""

import argparse
import json
import time
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet import refuse_bad_input
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet_plan import plan_fleet
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import Kube
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.summary import summarise
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import render
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate


class CountingKube(Kube):
    calls = 0

    def text(self, method: str, path: str, body: object = None, retry: bool = True, **query: object) -> str:
        self.calls += 1
        return super().text(method, path, body, retry, **query)


def perform(task: str, kubeconfig: str, given: Path) -> dict[str, int]:
    with given.open() as lines:
        settings, *surveys = map(json.loads, lines)
    kube = CountingKube(kubeconfig, None)
    refuse_bad_input(surveys)
    if task == "plan":
        plan = plan_fleet(surveys, kube, settings)
        print("\n".join(plan.lines))
        return {"calls": kube.calls, "rolling": len(plan.rolling), "changes": len(plan.hosts) + len(plan.cluster)}
    result = summarise(validate(kube, settings, surveys, is_rolling=False), {})
    print("\n".join(render(result["nodes"], result["findings"])))
    return {"calls": kube.calls, "passed": len(result["passed"]), "findings": len(result["findings"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["plan", "validate"])
    parser.add_argument("kubeconfig")
    parser.add_argument("given", type=Path, help="the settings and then each survey, as lines of JSON")
    arguments = parser.parse_args()
    started = time.perf_counter()
    done = perform(arguments.task, arguments.kubeconfig, arguments.given)
    print(json.dumps({**done, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()

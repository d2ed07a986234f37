"""Running validate.yml for what it found, whatever it prints."""

import json
import re
from dataclasses import dataclass

from lab import layout
from lab.process import wait_until
from support.bundles import collected
from support.playbooks import Run, validate

# The result is taken from the JSON that -v prints, since a second playbook would not run after a failure.
AS_JSON = {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}


@dataclass
class Diagnosis:
    run: Run
    result: dict

    def ids(self, severity="error"):
        found = self.result["findings"]
        return sorted((each["node"], each["id"]) for each in found if each["severity"] == severity)

    def message(self, node):
        return next(
            each["message"] for each in self.result["findings"] if (each["node"], each["severity"]) == (node, "error")
        )

    def row(self, host):
        return next(row for row in self.result["nodes"] if row["host"] == host)


def diagnose(*options, **keywords):
    run = validate("-v", *options, env=AS_JSON, **{"gpu_validate_timeout": 0, **keywords})
    results = [json.loads(text) for text in re.findall(r"(?m)^ok: \[\S+\] => (\{.*\})$", run.output)]
    found = [result for result in results if "findings" in result]
    assert found, run.output[-6000:]
    return Diagnosis(run.changed_nothing(), found[0])


def diagnose_cluster(**keywords):
    """With only a kubeconfig."""
    return diagnose(inventory=False, **{"gpu_kubeconfig": str(layout.KUBECONFIG), **keywords})


def diagnose_bundle(folder, *options, **keywords):
    """Of a bundle that is collected now, with nothing but that bundle."""
    return diagnose(inventory=False, gpu_validate_bundle=str(collected(folder / "bundle.tar.gz", *options, **keywords)))


def settled(errors, look):
    """The first diagnosis with just these errors. On their way to a fault, pods pass through other states."""
    seen = []

    def is_there():
        seen.append(look())
        return seen[-1].ids() == sorted(errors.items())

    try:
        wait_until(is_there, f"the errors {errors}", 120)
    finally:
        print(*(each.ids() for each in seen), sep="\n")
    assert bool(seen[-1].run.status) == bool(errors)
    return seen[-1]

"""How the playbooks ask their run what comes next."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible.action import is_on_command_line, runs_for
from ..plugin_utils._ansible.lender import lender_of
from ..plugin_utils._intent.intent import why_out_of_service
from ..plugin_utils._run.run import Run
from ..plugin_utils._run.views import host_view, hosts_of, is_rolling, next_rounds, steps_of


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, playbook: str = "", **_others: object) -> list[Any]:
        (question,), runs, host = terms, Run.all_in(runs_for(variables)), variables.get("inventory_hostname")
        run = runs[-1] if runs else None
        if question in ("lender", "is_declared_out"):
            return [self._from_inventory(question, variables)]
        if is_on_command_line(playbook) and not (run and run.verdict and run.opening["goal"] == playbook):
            raise AnsibleError(
                f"{playbook}.yml has not done its work, as --tags, --skip-tags or --start-at-task left out its steps. "
                "Run it from its start. Only site.yml has parts to choose from: "
                "driver, toolkit, mig, rdma, plugin, validate."
            )
        if question in ("host", "steps", "failure", "rounds", "is_rolling", "has_turn"):
            return _about_host(Run.latest(runs_for(variables)), question, host)
        return (hosts_of(run, question) if run else []) or ["!all"]

    def _from_inventory(self, question: str, variables: Any) -> object:
        templar: Any = self._templar
        if question == "is_declared_out":
            return why_out_of_service(templar.template(variables.get("gpu_out_of_service"))) is not None
        return (
            lender_of(variables, lambda name: templar.template(variables.get(name))) or variables["inventory_hostname"]
        )


def _about_host(run: Run, question: str, host: str) -> list[Any]:
    if question == "steps":
        return steps_of(run, host)
    if question == "failure":
        return [verdict["failures"].get(host, "") if (verdict := run.verdict) else ""]
    if question == "has_turn":
        return [run.turn(host) is not None]
    if question == "rounds":
        return next_rounds(run)
    return [host_view(run, host) if question == "host" else is_rolling(run, host)]

"""Reading one host's intent and facts, and working out what it needs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, Literal

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._base.errors import GpuError
from ...module_utils._base.record import NodeRecord
from ...module_utils._base.system_facts import read_text
from ...module_utils._packages.job import Upgrade
from .._hostplan.mig_plan import boot_program
from .._hostplan.node_plan import WATCHED_FILES, leave_rdma_alone, survey_node, survey_without_ssh
from .._hostplan.runtime_config import MODULE as RUNTIME_MODULE
from .._hostplan.runtime_config import wanted_text
from .._hostplan.survey import BadInput, DeclaredOut, Departure, Survey, Surveyed, Unreachable
from .._hostplan.work import PARTS, Part
from .._intent.intent import ONE_HOST_S_OWN, Intent, why_out_of_service
from .._intent.portable import portable_intent
from .._intent.setting_types import FLEET_WIDE, Settings
from .._intent.settings import read_intent
from .._kubeadm.member_survey import require_one_version, survey_member
from .._nvidia.stacks import Stack
from .._run.run import Run, Surveying
from .action import TaskResult, failure_of, plain, runs_for
from .kubeadm_action import KubeadmAction
from .package_sources import ask_for_upgrade, install_packages

MAY_HAVE_SPACES = ("gpu_roll_until", "gpu_change_reason", "gpu_maintenance_reason")


class NoAnswer(GpuError):
    pass


def uses_ssh(how: Surveying, settings: Settings) -> bool:
    return "without_ssh" not in how or (how["without_ssh"] == "where asked" and settings["gpu_validate_ssh"])


def _declaration(host: str, value_of: Callable[[str], object], fleet: Collection[str]) -> DeclaredOut | None:
    if not (reason := why_out_of_service(value_of("gpu_out_of_service"))):
        return None
    if all(name in fleet for name in reason.replace(",", " ").split()):
        raise GpuError(f"gpu_out_of_service names hosts. {ONE_HOST_S_OWN}")
    name, address = (str(value_of(variable) or "").strip() or None for variable in ("gpu_node_name", "ansible_host"))
    return DeclaredOut(
        kind="out-of-service", host=host, reason=reason, node_name=name and name.lower(), address=address, of=len(fleet)
    )


class SurveyAction(KubeadmAction):
    @cached_property
    def current_run(self) -> Run:
        return Run.latest(runs_for(self.variables))

    @property
    def host_name(self) -> str:
        return str(self.variables["inventory_hostname"])

    @property
    def _gpu_nodes(self) -> Collection[str]:
        hosts: Collection[str] = self.variables["groups"].get("gpu_nodes", ())
        return hosts

    @cached_property
    def _lead(self) -> str | None:
        """For a host outside gpu_nodes, the host whose settings for the whole cluster count."""
        if "gpufleet_leaving" in self.variables["group_names"]:
            return next(map(str, self._gpu_nodes), None)
        if "gpu_nodes" in self.variables["group_names"] or not (runs := Run.all_in(runs_for(self.variables))):
            return None
        run = runs[-1]
        is_other = run.verdict is None and self.host_name in run.scope.get("others", ())
        return run.opening["hosts"][0] if is_other else None

    def value_of(self, name: str) -> Any:
        if self._lead and name in FLEET_WIDE:
            return plain(self.variables["hostvars"][self._lead].get(name))
        return super().value_of(name)

    def run_module(self, name: str, **arguments: object) -> TaskResult:
        try:
            result = self._execute_module(f"gpufleet.cluster.{name}", arguments, task_vars=self.variables)
        except AnsibleConnectionFailure as error:
            raise NoAnswer(str(error)) from error
        if result.get("failed"):
            raise GpuError(failure_of(result))
        return dict(plain(result))

    def read_facts(self, **options: bool) -> NodeRecord:
        """What the change log and a bundle need of it is noted in the run."""
        opening, seconds = self.current_run.opening, self.settings["gpu_smi_timeout"]
        may_change = not opening["is_preview"] and "without_ssh" not in opening["surveying"]
        result = self.run_module("gpu_facts", timeout=seconds, files=WATCHED_FILES, installed=may_change, **options)
        if "installed" in result:
            self.current_run.note("installed", result["installed"], self.host_name)
        if options.get("raw"):
            self.current_run.note("raw", result.get("raw"), self.host_name)
        if options.get("bug_report"):
            self.current_run.note("bug-report", result.get("bug_report"), self.host_name)
        record: NodeRecord = result["record"]
        return record

    def _read_for_a_bundle(self) -> NodeRecord:
        """In check mode, in which the module writes nothing. Without root if sudo is not to be had."""
        options = {"raw": True, "bug_report": self.settings["gpu_collect_bug_report"] and not self.check_mode}
        self._task.check_mode = True
        try:
            return self.read_facts(**options)
        except (AnsibleError, GpuError):
            if self._connection.become is None:
                raise
        self._connection.become = None
        return self.read_facts(**options)

    def _note_inventory(self) -> None:
        self.current_run.note("intent", portable_intent(self.settings, self.find_file), self.host_name)
        self.current_run.note("address", self.value_of("ansible_host"), self.host_name)

    def survey_first(self) -> Survey:
        """Bad input fails no host here, so that a later step can name all such hosts in one message."""
        run, host = self.current_run, self.host_name
        how, scope = run.opening["surveying"], run.scope
        try:
            is_leaving = how.get("probes") == "removal" and self._note_departure()
            if declared := _declaration(host, self.value_of, self._gpu_nodes):
                return declared
            for name in MAY_HAVE_SPACES if self.variables.get("_raw_params") else ():  # what Ansible cut off
                if self.value_of(name):
                    raise GpuError(f"{name} may have been cut at a space. Quote it twice: -e \"{name}='...'\".")
            intent = read_intent(self.settings, self.find_file)
            if run.opening["goal"] == "site" and set(PARTS) <= set(run.opening["tags"]):
                require_one_version(self.settings, scope.get("kubernetes"))
        except GpuError as error:
            return BadInput(kind="bad-input", host=host, reason=str(error))
        if is_for_bundle := how.get("keeps_raw") == "first":
            self._note_inventory()
        if not uses_ssh(how, self.settings) or (how.get("only_others") and host not in scope["others"]):
            is_for_all = how.get("without_ssh") == "every GPU node"
            return survey_without_ssh(host, intent, self.value_of("ansible_host"), is_for_all)
        try:
            facts = self._read_for_a_bundle() if is_for_bundle else self.read_facts()
            survey = self._survey(facts, intent, how["parts"], how.get("adds_needed_parts", False))
            self._try_out(survey, how.get("probes"))
            if is_leaving or scope.get("reads_members"):
                survey["member"] = survey_member(self, scope.get("kubernetes"))
        except (AnsibleConnectionFailure, GpuError) as error:
            if how.get("must_answer"):
                raise error.__cause__ if isinstance(error, NoAnswer) and error.__cause__ else error from None
            cause = (
                "unreachable" if isinstance(error, (AnsibleConnectionFailure, NoAnswer)) else "its facts cannot be read"
            )
            return Unreachable(kind="unreachable", host=host, reason=f"{cause}: {' '.join(str(error).split())[:400]}")
        return survey

    def _note_departure(self) -> bool:
        if is_leaving := self.settings["gpu_uninstall_leave_cluster"]:
            departure = Departure(
                host=self.host_name,
                node_name=self.settings["gpu_node_name"],
                address=self.value_of("ansible_host"),
                has_consent=self.settings["gpu_allow_disruption"],
            )
            self.current_run.note("departure", departure, self.host_name)
        return is_leaving

    def declared_outside_the_run(self) -> list[DeclaredOut]:
        """Of the hosts that --limit leaves out. Their variables take a while to read."""
        in_run, hostvars = set(self.current_run.opening["hosts"]), self.variables["hostvars"]
        others = [str(host) for host in self._gpu_nodes if host not in in_run]
        return [declared for host in others if (declared := _declaration(host, hostvars[host].get, self._gpu_nodes))]

    def survey_again(self) -> Surveyed:
        """Raise if the host no longer fits the inventory, or is another machine."""
        if keeps_raw := self.current_run.opening["surveying"].get("keeps_raw") == "again":
            self._note_inventory()
        before, facts = self.current_run.survey(self.host_name), self.read_facts(raw=keeps_raw)
        # This may be the first to start CUDA on the changed cards, and comes before any pod.
        facts["driver"]["uvm_was_missing"] = False
        if any(facts["system"][key] != before["facts"]["system"][key] for key in ("machine_id", "system_uuid")):
            raise GpuError("Another machine now answers for this host. Check its address, and run again.")
        survey = self._survey(facts, read_intent(self.settings, self.find_file), before["parts"], False)
        if before["rdma"] and before["rdma"]["is_left_alone"]:
            leave_rdma_alone(survey)
        self.current_run.note("survey", survey, self.host_name)
        if survey["refusals"]:
            raise GpuError(" ".join(survey["refusals"].values()))
        return survey

    def _survey(self, facts: NodeRecord, intent: Intent, parts: list[Part], adds_needed_parts: bool) -> Surveyed:
        if self._lead:  # the collection has nothing to do with any card that it may have
            intent, parts = intent._replace(stack=Stack.PLUGIN, cards=None), []
        program = boot_program() if intent.mig else {}
        keeps_releases = self.current_run.opening["surveying"].get("keeps_releases", False)
        survey = survey_node(self.host_name, facts, intent, parts, program, adds_needed_parts, keeps_releases)
        survey["is_controller"] = facts["system"]["boot_id"] == read_text("/proc/sys/kernel/random/boot_id")
        return survey

    def _try_out(self, survey: Surveyed, what: str | None) -> None:
        """Whatever would fail halfway is refused before any node changes."""
        if what == "upgrade":
            try:
                survey["upgrade"] = plain(ask_for_upgrade(self, survey["facts"], "previewed")["upgrade"])
            except GpuError as error:
                survey["upgrade"] = Upgrade(packages={}, kernel=None, obstacle=str(error))
        for part in ("driver", "toolkit", "rdma") if what == "change" else ():
            try:
                self._try_part(survey, part)
            except GpuError as error:
                survey["refusals"][part] = str(error)
        if what == "removal" and survey["remove_packages"]:
            try:
                self._try_removal()
            except GpuError as error:
                survey["refusals"]["driver"] = str(error)

    def _try_part(self, survey: Surveyed, part: Literal["driver", "toolkit", "rdma"]) -> None:
        toolkit = survey["work"]["toolkit"]
        if part == "toolkit" and "configure" in toolkit["steps"]:
            details = toolkit["details"]
            wanted_text(plain(self.ask_node(RUNTIME_MODULE)), details["default_runtime"], details["cdi"])
        if job := survey["work"][part]["details"].get("packages"):
            install_packages(self, part, job, probe=True)

    def _try_removal(self) -> None:
        was_preview, self._task.check_mode = self._task.check_mode, True
        try:
            self.run_module("package_removal")
        finally:
            self._task.check_mode = was_preview

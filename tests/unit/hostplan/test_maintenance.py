"""Which nodes need a reboot, which must not have one, and the variables of maintenance and of a roll."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_state import NodeState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.goals.maintain import Maintain
from support.cases import intent, settings, survey, working_facts
from support.runs import opened


def new_kernel(facts, has_module=True):
    facts["system"]["next_kernel"] = "6.1.0-99-amd64"
    facts["platform"]["next_kernel_has_module"] = has_module


def plan_maintenance(host, chosen, upgrade=None):
    goal = Maintain(opened("maintain", [host], chosen))
    turn = goal.work_for(host | {"upgrade": upgrade}, NodeState({"metadata": {"name": "node1"}}))
    if turn is None:
        return None
    preparations = [line for step in turn.steps if step.id == "kernel" for line in step.lines]
    return turn._asdict() | {"preparations": preparations, "steps": turn.lines[len(preparations) :]}


def reboot_of(facts, **variables):
    return plan_maintenance(survey(facts), settings(gpu_maintenance=" Reboot", **variables))


@pytest.mark.parametrize(
    ("change", "step"),
    [
        (new_kernel, "reboot, as the kernel 6.1.0-99-amd64 is waiting"),
        (lambda facts: facts["files"].update({"/run/reboot-required": ""}), "reboot, as /run/reboot-required exists"),
        (lambda facts: facts["driver"].update(library_version="590.1"), "reboot, as the driver 590.1 is waiting"),
        (
            lambda facts: facts["gpus"][0]["health"].update(recovery_action="Reboot"),
            "reboot, as GPU 0 is waiting for a reset",
        ),
    ],
)
def test_only_a_node_that_needs_it_is_rebooted_on_request(change, step):
    facts = working_facts("1eb8")
    assert reboot_of(facts, gpu_maintenance_if_needed="yes") is None
    assert reboot_of(facts)["steps"] == ["reboot"]
    change(facts)
    work = reboot_of(facts, gpu_maintenance_if_needed="yes")
    assert (work["steps"], work["disrupts"], work["refusal"]) == ([step], ["reboot"], None)


def test_no_node_is_rebooted_into_a_kernel_without_the_driver():
    facts = working_facts("1eb8")
    new_kernel(facts, has_module=False)
    assert "6.1.0-99-amd64, which would boot, has no NVIDIA module" in reboot_of(facts)["refusal"]


def test_no_node_is_rebooted_out_of_its_mig_instances():
    facts = working_facts("20b0")
    gpu = facts["gpus"][0]
    gpu["mig_devices"] = [{"profile": "1g.5gb"}]
    assert "would lose the MIG instances of GPU 0" in reboot_of(facts)["refusal"]
    facts["mig_at_boot"] = {gpu["bus_id"]: {"1g.5gb": 1}}
    assert reboot_of(facts)["refusal"] is None


def test_the_controller_is_not_rebooted():
    controller = {**survey(working_facts("1eb8")), "is_controller": True}
    assert "runs Ansible" in plan_maintenance(controller, settings(gpu_maintenance="reboot"))["refusal"]


@pytest.mark.parametrize("value", [None, "", "restart"])
def test_the_kind_of_maintenance_must_be_named(value):
    with pytest.raises(GpuError, match=r"gpu_maintenance.* one of reboot, "):
        plan_maintenance(survey(working_facts("1eb8")), settings(gpu_maintenance=value))


def test_an_unknown_way_to_drain_is_refused():
    with pytest.raises(GpuError, match=r"gpu_drain is 'force'\. Set it to one of evict, wait, idle-only"):
        intent(gpu_drain="force")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (None, "cannot be read on the controller"),
        ("- hosts: all\n  tasks: []\n", "must be a list of tasks"),
        ("debug: {}\n", "must be a list of tasks"),
        ("- debug:\n   a: secret\n  b: [\n", r"is not valid YAML, at line \d\.$"),
    ],
)
def test_a_hook_that_ansible_could_not_include_is_refused(tmp_path, text, problem):
    if text:
        (tmp_path / "hook.yml").write_text(text)
    with pytest.raises(GpuError, match=f"gpu_roll_after: .*hook.yml {problem}"):
        intent(gpu_roll_after=str(tmp_path / "hook.yml"))


@pytest.mark.parametrize("text", ["---\n", "- uri:\r\n    password: !vault |\r\n      abc\r\n"])
def test_a_hook_is_found_from_the_working_directory(tmp_path, monkeypatch, text):
    (tmp_path / "hook.yml").write_text(text)
    monkeypatch.chdir(tmp_path)
    assert intent(gpu_roll_before="hook.yml").hooks == {"before": str(tmp_path / "hook.yml"), "after": None}


def patch_of(facts, **upgrade):
    upgrade = {"packages": {}, "kernel": None, "obstacle": None} | upgrade
    return plan_maintenance(survey(facts), settings(gpu_maintenance="Patch"), upgrade)


def test_a_patch_is_planned_until_the_node_has_also_rebooted():
    facts = working_facts("1eb8")
    assert patch_of(facts) is None
    work = patch_of(facts, packages={"libc6": "2", "linux-image-amd64": "2"}, kernel="6.1.0-99-amd64")
    assert work["preparations"] == ["install the kernel 6.1.0-99-amd64, and prove that it has the driver's module"]
    assert (work["steps"], work["disrupts"]) == (["upgrade libc6, linux-image-amd64", "reboot"], ["reboot"])
    facts["files"]["/run/reboot-required"] = ""
    assert patch_of(facts)["steps"] == ["reboot, as /run/reboot-required exists"]


def test_a_patch_builds_the_module_that_a_waiting_kernel_lacks():
    facts = working_facts("1eb8")
    new_kernel(facts, has_module=False)
    work = patch_of(facts)
    assert (work["preparations"], work["refusal"]) == (["give the kernel 6.1.0-99-amd64 the driver's module"], None)


def test_a_package_manager_that_cannot_answer_is_a_refusal_and_not_a_patched_node():
    assert patch_of(working_facts("1eb8"), obstacle="apt failed")["refusal"] == "apt failed"

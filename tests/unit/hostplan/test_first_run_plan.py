"""What must be foreseen on a node that has no driver yet, and what must be there at its next boot."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.virtualization import is_virtual_machine
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.device_files import (
    RULE,
    RULE_TEXT,
    UNIT,
    UNIT_LINK,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.removal_plan import OWN_FILES
from support.cases import bare_facts, survey

T4, A100, A30, H100, GB200 = "1eb8", "20b0", "20b7", "2330", "2941"


@pytest.mark.parametrize(
    ("card", "is_virtual", "layout", "may_reboot"),
    [
        (A100, True, "all-balanced", True),
        (A30, True, "all-balanced", True),
        (A100, False, "all-balanced", False),
        (A100, True, "all-disabled", False),
        (H100, True, "all-balanced", False),
    ],
)
def test_ampere_in_a_virtual_machine_may_need_a_reboot_to_turn_mig_on(card, is_virtual, layout, may_reboot):
    disrupts = survey(bare_facts(card, is_virtual_machine=is_virtual), gpu_mig=layout)["disrupts"]
    assert disrupts == (["reboot, if GPU 0 cannot be reset to change its MIG mode"] if may_reboot else [])


def test_a_card_that_has_had_a_layout_keeps_its_mode_without_a_driver():
    facts = bare_facts(A100, is_virtual_machine=True, mig_at_boot={"0000:00:00.0": "all-balanced"})
    assert survey(facts, gpu_mig="all-balanced")["disrupts"] == []


@pytest.mark.parametrize(
    ("answer", "is_virtual"),
    [("echo kvm", True), ("echo amazon", True), ("echo none; exit 1", False), ("echo lxc", False), (None, False)],
)
def test_a_hypervisor_counts_and_a_container_does_not(tmp_path, monkeypatch, answer, is_virtual):
    if answer:
        (tmp_path / "systemd-detect-virt").write_text(f"#!/bin/sh\n{answer}\n")
        (tmp_path / "systemd-detect-virt").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert is_virtual_machine() is is_virtual


@pytest.mark.parametrize(
    ("layout", "capacity"),
    [
        ("all-3g.95gb", {"mig-3g.95gb": 2}),
        ("all-7g.189gb", {"mig-7g.189gb": 1}),
        ({"4g.95gb": 1, "2g.47gb": 1}, {"mig-4g.95gb": 1, "mig-2g.47gb": 1}),
        ("all-7g.186gb", {"mig-7g.186gb": 1}),
    ],
)
def test_either_size_of_gb200_is_accepted_by_its_profiles(layout, capacity):
    found = survey(bare_facts(GB200), gpu_mig=layout)["capacity"]
    assert found == {f"nvidia.com/{name}": count for name, count in capacity.items()}


def test_profiles_of_both_sizes_are_on_no_card():
    assert "not a profile" in survey(bare_facts(GB200), gpu_mig={"3g.93gb": 1, "4g.95gb": 1})["refusals"]["mig"]


def test_the_device_files_are_made_before_kubelet_at_every_boot_without_consent():
    first = survey(bare_facts(T4))
    unit = first["work"]["toolkit"]["files"][UNIT]
    assert unit.index("modprobe nvidia-uvm") < unit.index("create-device-nodes --control-devices")
    assert "kubelet.service" in next(line for line in unit.splitlines() if line.startswith("Before="))
    assert (first["disrupts"], first["needs_idle_gpus"]) == ([], False)
    assert {UNIT, UNIT_LINK} <= set(OWN_FILES)

    def is_planned(*paths):
        facts = bare_facts(T4, files=dict.fromkeys(paths, digest(unit)) | {RULE: digest(RULE_TEXT)})
        return "device-files" in survey(facts)["work"]["toolkit"]["steps"]

    assert [is_planned(UNIT, UNIT_LINK), is_planned(UNIT)] == [False, True]


@pytest.mark.parametrize(("loaded", "is_linked_now"), [(["nvidia_uvm", "nvidia"], True), ([], False)])
def test_the_devices_are_linked_in_dev_char_whenever_the_driver_loads_and_at_once_if_it_has(loaded, is_linked_now):
    facts = bare_facts(T4)
    facts["driver"]["loaded_modules"] = loaded
    work = survey(facts)["work"]["toolkit"]
    assert all("create-dev-char-symlinks" in work["files"][path] for path in (RULE, UNIT))
    assert ("link_command" in work["details"]) == is_linked_now

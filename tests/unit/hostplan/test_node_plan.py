import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._mig_boot import LAYOUT_FILE
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import TOOLKIT
from support.cases import bare_facts, package, survey, working_facts

T4, GTX, A100, B200 = "1eb8", "1b06", "20b0", "2901"


def partitioned(*instances, **changes):
    """An A100 40GB with (profile, start, size) instances."""
    listed = [
        {"id": start, "profile": name, "start": start, "size": size, "computes": {"0": int(name[0])}}
        for name, start, size in instances
    ]
    devices = [{"profile": name} for name, _, _ in instances]
    return {
        "mig_capable": True,
        "mig_enabled": True,
        "mig_pending": True,
        "mig_instances": listed,
        "mig_devices": devices,
        **changes,
    }


def test_a_working_driver_is_left_alone_on_any_system():
    facts = working_facts(B200)
    facts["system"]["distribution"] = "ubuntu"
    assert survey(facts)["work"]["driver"]["steps"] == {}
    assert "left alone" in survey(facts, nvidia_driver_branch=535)["refusals"]["driver"]
    facts = working_facts(T4, version="535.261.03", packages={"nvidia-kernel-dkms": package("535.261.03-1")})
    assert survey(facts)["work"]["driver"]["steps"] == {}
    assert survey(facts, nvidia_driver_branch=470)["disrupts"] == ["change the driver in use to 470 (proprietary)"]


def test_cards_bound_to_vfio_are_not_counted():
    facts = bare_facts(T4, T4)
    facts["pci"][0]["driver"] = "vfio-pci"
    assert survey(facts)["capacity"] == {"nvidia.com/gpu": 1}


@pytest.mark.parametrize(
    ("installed", "asked", "wanted"),
    [
        ([], None, "1.20.1"),
        (["1.20.0-1"] * 4, None, None),
        (["1.20.1-1"] * 4, None, None),
        (["1.20.1-1"] * 4, "1.19.1", "1.19.1"),
        (["1.20.1-1", "1.19.1-1"], None, "1.20.1"),
    ],
)
def test_the_toolkit_s_four_packages_get_one_version(installed, asked, wanted):
    facts = bare_facts(
        T4,
        packages={
            name: package(version, "nvidia-container-toolkit")
            for name, version in zip(TOOLKIT, installed, strict=False)
        },
    )
    job = survey(facts, nvidia_container_toolkit_version=asked)["work"]["toolkit"]["details"].get("packages")
    assert (job and (job["versioned"], job["version"])) == (wanted and (list(TOOLKIT), wanted))


@pytest.mark.parametrize(
    ("variables", "capacity"),
    [
        ({"gpu_replicas": 3}, {"gpu": 6}),
        ({"gpu_replicas": 3, "nvidia_device_plugin_rename_by_default": True}, {"gpu.shared": 6}),
        ({"gpu_replicas": 48, "gpu_sharing": "mps"}, {"gpu": 96}),
        ({"gpu_mig": "all-1g.5gb", "gpu_mig_strategy": "single", "gpu_replicas": {"1g.5gb": 2}}, {"gpu": 28}),
        ({"gpu_mig": "all-3g.20gb", "gpu_mig_strategy": "none"}, {"gpu": 2}),
        ({"gpu_mig": ["all-3g.20gb", "all-disabled"], "gpu_replicas": 2}, {"gpu": 2, "mig-3g.20gb": 4}),
        (
            {"gpu_mig": {"1g.5gb+me": 1, "1g.5gb": 2}, "gpu_replicas": {"1g.5gb+me": 3}},
            {"mig-1g.5gb": 4, "mig-1g.5gb.me": 6},
        ),
    ],
)
def test_capacity_is_known_before_there_is_a_driver(variables, capacity):
    assert survey(bare_facts(A100, A100), **variables)["capacity"] == {
        f"nvidia.com/{name}": count for name, count in capacity.items()
    }


@pytest.mark.parametrize(
    ("cards", "variables", "cause"),
    [
        ([A100], {"gpu_mig": "all-balanced", "gpu_mig_strategy": "single"}, "needs all MIG instances alike"),
        ([A100, T4], {"gpu_mig": ["all-1g.5gb"], "gpu_mig_strategy": "single"}, "MIG on for every GPU"),
        ([A100, T4], {"gpu_mig": "all-1g.5gb"}, "MIG on GPU 1 (PCI device 1eb8), which has none"),
        ([A100], {"gpu_mig": ["all-1g.5gb"] * 2}, "names GPU 1, and the node has GPUs 0 to 0"),
        ([A100], {"gpu_mig": [{"layout": "all-1g.5gb"}, {"devices": 0, "layout": "all-disabled"}]}, "two layouts"),
        ([A100], {"gpu_mig": {"4g.20gb": 2}}, "cannot fit"),
        (
            [A100],
            {"gpu_mig": "all-1g.5gb", "gpu_sharing": "mps", "gpu_replicas": 2},
            "MPS does not work on a node with MIG",
        ),
        ([A100], {"gpu_mig": "all-1g.5gb", "gpu_replicas": {"gpu": 2}}, "would ignore the shares of nvidia.com/gpu"),
        ([T4], {"gpu_sharing": "mps", "gpu_replicas": 49}, "MPS allows 48"),
        ([T4, GTX], {"gpu_sharing": "mps", "gpu_replicas": 17}, "MPS allows 16"),
        ([T4], {"gpu_sharing": "mps", "gpu_replicas": 2, "nvidia_device_plugin_version": "0.14.3"}, "0.14 has no MPS"),
    ],
)
def test_what_cannot_work_is_refused(cards, variables, cause):
    (reason,) = survey(bare_facts(*cards), **variables)["refusals"].values()
    assert cause in reason


@pytest.mark.parametrize(
    ("layout", "changes", "destroys"),
    [
        ({"3g.20gb": 1}, False, False),
        ({"3g.20gb": 2}, True, False),
        ({"3g.20gb": 1, "4g.20gb": 1}, True, True),
        ("all-disabled", True, True),
    ],
)
def test_instances_are_destroyed_only_if_they_are_in_the_way(layout, changes, destroys):
    result = survey(working_facts(A100, gpu=partitioned(("3g.20gb", 0, 4))), gpu_mig=layout)
    assert ("layout" in result["work"]["mig"]["steps"], bool(result["disrupts"])) == (changes, destroys)


def test_mig_is_left_as_found_unless_asked_for():
    result = survey(working_facts(A100, gpu=partitioned(("3g.20gb", 0, 4))))
    assert (result["work"]["mig"]["steps"], result["capacity"]) == ({}, {"nvidia.com/mig-3g.20gb": 1})


def test_a_live_card_s_own_profiles_win_so_a_new_model_works():
    profiles = [{"name": "1g.99gb", "size": 1, "starts": [0, 1], "most": 2, "id": 14}]
    facts = working_facts("3fff", gpu=partitioned(mig_profiles=profiles))
    assert survey(facts, gpu_mig="all-1g.99gb")["capacity"] == {"nvidia.com/mig-1g.99gb": 2}


def test_a_new_model_that_lists_no_profiles_yet_is_asked_later():
    result = survey(working_facts("3fff", gpu={"mig_capable": True}), gpu_mig="all-1g.99gb")
    assert ("layout" in result["work"]["mig"]["steps"], result["capacity"], result["refusals"]) == (True, None, {})


def test_the_stored_layout_s_format():
    stored = survey(bare_facts(A100), gpu_mig={"1g.5gb": 2})["work"]["mig"]["files"][LAYOUT_FILE]
    assert json.loads(stored) == {"format": 1, "layouts": {"0000:00:00.0": {"1g.5gb": 2}}}


@pytest.mark.parametrize("at_boot", [{}, {"0000:00:00.0": "all-3g.20gb"}])
def test_a_driver_change_that_would_lose_instances_is_refused(at_boot):
    packages = {"nvidia-kernel-dkms": package("535.261.03-1")}
    facts = working_facts(
        A100, gpu=partitioned(("3g.20gb", 0, 4)), version="535.261.03", packages=packages, mig_at_boot=at_boot
    )
    assert "Set gpu_mig" in survey(facts, nvidia_driver_modules="open")["refusals"]["mig"]
    assert "layout" in survey(facts, nvidia_driver_modules="open", gpu_mig={"3g.20gb": 1})["work"]["mig"]["steps"]

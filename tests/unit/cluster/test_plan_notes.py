"""What a plan says beside a node's steps."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.plan_notes import missing_cards, notes_on_labels
from support.cases import survey, working_facts

GTX = "NVIDIA-GeForce-GTX-1080-Ti"
PRODUCT = "nvidia.com/gpu.product"


def facts(cards=4):
    return working_facts(*["1b06"] * cards, gpu={"name": "NVIDIA GeForce GTX 1080 Ti"})


def node_as_labelled(record, more=None, **variables):
    return {"metadata": {"name": "node1", "labels": survey(record, **variables)["labels"][0] | (more or {})}}


def pod(name, **spec):
    container = {"resources": {"limits": {"nvidia.com/gpu": "2"}}}
    return {"metadata": {"name": name, "namespace": "lab"}, "spec": {"containers": [container], **spec}}


def affinity(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def stranded(notes):
    return [note.split()[1] for note in notes if " selects " in note]


def test_time_slicing_renames_the_product_and_strands_the_pods_that_select_it():
    pods = [
        pod("selector", nodeSelector={PRODUCT: GTX}),
        pod("affinity", affinity=affinity(PRODUCT, "In", GTX)),
        pod("either", affinity=affinity(PRODUCT, "In", GTX, f"{GTX}-SHARED")),
        pod("unshared", affinity=affinity("nvidia.com/gpu.replicas", "Lt", "2")),
        pod("anywhere"),
    ]
    notes = notes_on_labels(survey(facts(), gpu_replicas=4), node_as_labelled(facts()), pods, is_drained=False)
    assert f"label: {PRODUCT}: {GTX} -> {GTX}-SHARED" in notes
    assert stranded(notes) == ["lab/selector", "lab/affinity", "lab/unshared"]
    assert notes[-1].endswith("now have to themselves may be given to other pods too.")


def test_a_node_whose_labels_stay_gets_no_note():
    node = node_as_labelled(facts(), gpu_replicas=4)
    pods = [pod("job", nodeSelector={PRODUCT: f"{GTX}-SHARED"})]
    assert notes_on_labels(survey(facts(), gpu_replicas=4), node, pods, is_drained=False) == []


def test_the_labels_of_a_mig_profile_go_in_one_line():
    profile = {f"nvidia.com/mig-1g.5gb.{key}": "7" for key in ("count", "memory", "replicas")}
    node = node_as_labelled(facts(), {**profile, "nvidia.com/mig.strategy": "mixed"})
    pods = [pod("job", affinity=affinity("nvidia.com/mig-1g.5gb.count", "Exists"))]
    notes = notes_on_labels(survey(facts()), node, pods, is_drained=True)
    assert notes[:2] == ["label: nvidia.com/mig.strategy: mixed -> removed", "label: nvidia.com/mig-1g.5gb.*: removed"]
    assert stranded(notes) == ["lab/job"]


@pytest.mark.parametrize(
    ("cards", "variables", "expected"),
    [
        (3, {"gpu_count": 4}, "a card is missing: the bus has 3, and gpu_count is 4"),
        (3, {}, "a card is missing: the bus has 3, and the Node's labels say 4"),
        (3, {"gpu_count": 3}, None),
        (4, {}, None),
    ],
)
def test_a_missing_card_is_named(cards, variables, expected):
    assert missing_cards(survey(facts(cards), **variables), node_as_labelled(facts())) == expected


def test_a_card_that_the_driver_has_lost_is_named():
    record = facts()
    del record["gpus"][2]
    assert "the driver has 3 of the 4" in missing_cards(survey(record), node_as_labelled(facts()))

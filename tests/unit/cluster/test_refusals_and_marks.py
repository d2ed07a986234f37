"""Whose a refusal is, and what is read back from a Node's annotations."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.fleet import Refusal, refuse
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_marks import labels_as_found, roll_of

TRICKS = "red \x1b[31m and \u202e reversed"


def annotated(name, text):
    return {"metadata": {"name": "a", "annotations": {f"gpufleet.cluster/{name}": text}}}


def refusal_of(*problems):
    with pytest.raises(Refusal) as raised:
        refuse(problems)
    return raised.value


def test_each_problem_goes_once_to_a_host_that_it_is_about():
    refusal = refusal_of(("b", "too old."), ("c", "too old."), ("c", "too hot."), ("a-node", "not in the play."))
    assert refusal.by_host(["a", "b", "c"]) == {
        "b": "b, c: too old.\nNothing was changed.",
        "c": "c: too hot.\nNothing was changed.",
        "a": "a-node: not in the play.\nNothing was changed.",
    }


def test_escape_codes_reach_no_message():
    note = roll_of(annotated("roll", json.dumps({"format": 1, "cordoned": True, "reason": TRICKS})))
    assert note["reason"] == "red [31m and reversed"
    assert refusal_of(("a", TRICKS)).by_host(["a"])["a"].replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        "null",
        '{"labels": {}}',
        '{"format": 2, "labels": {}}',
        '{"format": 1, "labels": []}',
        '{"format": 1, "labels": {"a": 1}}',
    ],
)
def test_a_note_of_earlier_labels_that_cannot_be_read_is_refused(text):
    with pytest.raises(GpuError, match=r"a: this release cannot read the annotation gpufleet\.cluster/found"):
        labels_as_found(annotated("found", text))


def test_earlier_labels_are_read_back():
    assert labels_as_found(annotated("found", '{"format": 1, "labels": {"a": "b", "c": null}}')) == {
        "a": "b",
        "c": None,
    }
    assert labels_as_found({"metadata": {"name": "a"}}) == {}

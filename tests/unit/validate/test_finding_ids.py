"""The registry of findings, held against the checks' source and the troubleshooting page."""

import ast
import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.registry.sections import ENTRIES, SECTIONS
from support.troubleshooting_page import page
from support.variables_page import PROJECT

LAYERS = "|".join({finding_id.partition(".")[0] for finding_id in ENTRIES})
ID = rf"(?:{LAYERS})\.[a-z0-9-]+"
SOURCES = (path.read_text() for path in (PROJECT / "plugins").glob("**/*.py"))
NODES = [node for source in SOURCES if "finding import" in source for node in ast.walk(ast.parse(source))]


def test_the_registry_has_every_id_in_the_source():
    texts = {node.value for node in NODES if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    registered = [finding_id for section in SECTIONS for finding_id in section.entries]
    assert len(registered) == len(set(registered))
    assert {text for text in texts if re.fullmatch(ID, text)} <= set(registered)


def test_each_id_that_is_given_in_place_is_whole_and_registered():
    calls = [node for node in NODES if isinstance(node, ast.Call)]
    ids = [call.args[0] for call in calls if ast.unparse(call.func) == "Finding" and call.args]
    ids += [keyword.value for call in calls for keyword in call.keywords if keyword.arg == "id"]
    given = [ast.unparse(node).strip("'") for node in ids if isinstance(node, (ast.Constant, ast.JoinedStr))]
    assert given
    assert [text for text in given if text not in ENTRIES] == []


def test_meanings_and_next_steps_are_sentences_that_stand_alone():
    texts = [text for entry in ENTRIES.values() for text in (entry.meaning, entry.next)]
    assert [text for text in texts if not text.endswith(".") or re.match(r"(It|The same|As for|So is)\b", text)] == []


def test_a_finding_takes_its_next_step_and_severity_from_the_registry_unless_it_has_its_own():
    entry = ENTRIES["kubelet.cordoned"]
    plain, special = Finding("kubelet.cordoned", "x"), Finding("kubelet.cordoned", "x", "Wait.", severity="error")
    assert (plain.next, plain.severity) == (entry.next, "warning")
    assert (special.next, special.severity) == ("Wait.", "error")


def test_an_unknown_id_is_refused():
    with pytest.raises(KeyError, match="cordonned"):
        Finding("kubelet.cordonned", "x")


def test_the_troubleshooting_page_is_the_registry_s():
    assert (PROJECT / "docs/troubleshooting.md").read_text() == page(), "run `make docs`"


def test_every_finding_is_produced_by_some_test(produced_findings):
    assert sorted(ENTRIES.keys() - produced_findings) == []

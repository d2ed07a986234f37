"""The tests' node records, and the real module's, have the shape that the types give. The lab checks one with cards."""

import json
import os
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.record import NodeRecord
from support.records import bare_record, working_record
from support.shapes import differences
from support.variables_page import PROJECT

from benchmarks.hosts import KINDS, survey_of

MADE_UP = [
    bare_record(["1eb8"]),
    working_record(["1eb8"], "580.95.05"),
    *(survey_of(n)["facts"] for n in range(len(KINDS))),
]


@pytest.mark.parametrize("record", MADE_UP)
def test_a_made_up_record_has_all_that_gpu_facts_returns(record):
    assert differences(record, NodeRecord) == []


def test_gpu_facts_returns_what_the_types_say():
    done = subprocess.run(
        [sys.executable, "-m", "ansible_collections.gpufleet.cluster.plugins.modules.gpu_facts"],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": {}}),
        env=os.environ | {"PYTHONPATH": str(PROJECT / "collections")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert differences(json.loads(done.stdout)["record"], NodeRecord) == []


def test_a_record_that_drifts_is_noticed():
    record = working_record(["1eb8"], "580.95.05")
    record["gpus"][0]["virtualisation"] = record["gpus"][0].pop("virtualization")
    record["driver"]["state"] = "workng"
    assert sorted(differences(record, NodeRecord)) == [
        "record.driver.state",
        "record.gpus.0.virtualisation is unknown",
        "record.gpus.0.virtualization is missing",
    ]

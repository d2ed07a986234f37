"""Each bundle in tests/data/bundles gets its right answer. CONTRIBUTING.md says how to add one."""

import json

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.replay import judge_bundle, load_bundle
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.stored_cluster import StoredCluster
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.summary import summarise
from support.variables_page import PROJECT

FOLDER = PROJECT / "tests/data/bundles"


def answer_of(bundle):
    result = summarise(judge_bundle(bundle, bundle["cluster"] and StoredCluster(bundle["cluster"]), print), {})
    return {
        row["host"]: {
            "cards": row["cards"],
            "findings": sorted(found["id"] for found in result["findings"] if found["node"] == row["host"]),
        }
        for row in result["nodes"]
    }


@pytest.mark.parametrize("name", sorted({path.name.split(".")[0] for path in FOLDER.iterdir()}))
def test_a_kept_bundle_gets_its_right_answer(name):
    assert answer_of(load_bundle(FOLDER / f"{name}.tar.gz")) == json.loads((FOLDER / f"{name}.json").read_text())


def test_the_raw_output_decides_and_not_what_was_once_parsed_from_it():
    bundle = load_bundle(FOLDER / "lab-three-faults.tar.gz")
    right = answer_of(bundle)
    for host in bundle["hosts"]:
        host["facts"] |= {"gpus": [], "kernel_log": None}
        host["facts"]["driver"] |= {"state": "broken", "message": "an earlier parser failed"}
    assert answer_of(bundle) == right

"""The examples of the modules and filters, and those of roles and playbooks that no Molecule scenario runs."""

import json
import shutil

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.record import NodeRecord
from support import examples
from support.cluster import A100, get, on
from support.playbooks import play
from support.shapes import differences

from lab import layout

pytestmark = [pytest.mark.core, pytest.mark.usefixtures("provisioned_once")]
OUTSIDE = {"ANSIBLE_COLLECTIONS_PATH": str(layout.PROJECT / "collections")}


def run(folder, plays, *options, **variables):
    (folder / "play.yml").write_text(yaml.safe_dump(plays, sort_keys=False))
    return play(folder / "play.yml", *options, env=OUTSIDE, **variables)


def on_the_a100(tasks):
    return {"hosts": A100, "gather_facts": False, "tasks": tasks}


def test_the_examples_run(tmp_path):
    (tmp_path / "config.toml").write_text("version = 2\n")
    (tmp_path / "report.xml").write_text(on(A100, "nvidia-smi -q -x"))
    shutil.copy(layout.PROJECT / "examples/three-jobs.yml", tmp_path / "job.yml")
    shown = examples.of_modules(internal=False) | examples.of_filters()
    plays = [on_the_a100([task for tasks in shown.values() for task in tasks]), *examples.of_roles()["kubeadm_cluster"]]
    # The filters' examples leave these to the reader. gpu_findings is shown with no sharing, as the 1080 Ti has it.
    plays[0]["vars"] = {"nodes": {"resources": get("nodes")["items"]}, "pods": {"resources": []}}
    plays[0]["tasks"] = [task for task in plays[0]["tasks"] if task not in shown["gpu_findings"]]
    plays.append(on_the_a100(shown["gpu_facts"] + shown["gpu_findings"]) | {"hosts": "gpu-1080ti"})
    output = run(tmp_path, plays, node_object=get("node", "gpu-1080ti")).passed().output
    assert "NVIDIA-A100-SXM4-40GB" in output


def test_the_facts_of_a_node_with_cards_have_the_shape_of_the_types(tmp_path):
    save = {"ansible.builtin.copy": {"content": "{{ ansible_facts.gpu | to_json }}", "dest": str(tmp_path / "facts")}}
    run(tmp_path, [on_the_a100([{"gpufleet.cluster.gpu_facts": None}, save | {"delegate_to": "localhost"}])]).passed()
    assert differences(json.loads((tmp_path / "facts").read_text()), NodeRecord) == []

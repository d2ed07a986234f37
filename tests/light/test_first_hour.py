"""Discovery, and what a run prints, with Ansible's default config. These tests share one cluster, and run in order."""

import json
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from support.light_fleet import ENVIRONMENT, light_fleet
from support.playbooks import play
from support.records import bare_record

SHARING = {
    "t4-a": {"gpu_replicas": 4},
    "t4-b": {"gpu_replicas": 2, "nvidia_device_plugin_rename_by_default": True},
    "l40s": {"nvidia_device_plugin_config": {"version": "v1", "flags": {"failOnInitError": False}}},
    "a100": {"gpu_replicas": {"1g.5gb": 2}},
}
JSON_CALLBACK = {"ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json"}


@pytest.fixture(scope="module")
def fleet():
    with light_fleet("t4-a", "t4-b") as made:
        made.add("l40s", "L40S")
        made.add("a100", "A100")
        made.site(hosts=SHARING).passed()
        yield made


def discover(fleet, *options, **variables):
    return fleet.play("gpufleet.cluster.discover", *options, cwd=fleet.folder, **variables)


def test_the_written_inventory_changes_nothing_on_nodes_that_work(fleet, tmp_path):
    path, images = (
        tmp_path / "found.yml",
        {key: fleet.variables.pop(key) for key in list(fleet.variables) if "image" in key},
    )
    shown = discover(fleet, gpu_discover_output=str(path), gpu_allow_disruption=True).passed().text
    fleet.variables |= images
    assert "cards: 4 x NVIDIA A100-PCIE-40GB driver: it has 535.261.03, which site.yml would keep MIG choices" in shown
    written = yaml.safe_load(path.read_text())["gpu_nodes"]
    assert written["children"]["tesla_t4_x1"]["vars"] == {"gpu_count": 1}
    assert written["children"]["tesla_t4_x1"]["hosts"]["t4-a"] == {"gpu_replicas": 4}
    assert "gpu_allow_disruption" not in path.read_text()

    folders = {name: {"light_host_folder": str(host.folder)} for name, host in fleet.hosts.items()}
    run = play("gpufleet.cluster.site", "-i", path, hosts=folders, inventory=False, cwd=tmp_path, env=ENVIRONMENT)
    run.passed().changed_nothing()
    assert "PLAN: nothing to change" in run.output


def test_a_file_is_never_overwritten_and_a_preview_writes_none(fleet, tmp_path):
    (tmp_path / "mine.yml").write_text("mine")
    discover(fleet, gpu_discover_output=str(tmp_path / "mine.yml")).failed("never overwritten")
    discover(fleet, "--check", gpu_discover_output=str(tmp_path / "new.yml")).passed()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.yml": "mine"}


def test_a_host_without_a_driver_is_told_its_cards_its_driver_and_its_choices(fleet):
    host = fleet.hosts["a100"]
    working, host.facts = host.facts, bare_record(["20b0"], "a100")
    shown = discover(fleet, "-l", "a100").passed().text
    host.facts = working
    assert "driver: site.yml would install" in shown
    assert "7 x 1g.5gb" in shown


def test_the_failed_task_says_what_is_wrong_and_an_unknown_variable_is_named(fleet):
    hosts = {**SHARING, "t4-b": {"gpu_replicas": 0, "gpu_time_slicing": True}}
    run = fleet.play("gpufleet.cluster.site", cwd=fleet.folder, hosts=hosts).failed("fatal: [t4-b]")
    assert "gpu_replicas is" in run.text.partition("fatal: [t4-b]")[2]
    assert "gpu_time_slicing is not a variable of gpufleet.cluster, and is ignored. The nearest one is" in run.text
    run = fleet.play("gpufleet.cluster.validate", cwd=fleet.folder, hosts={**SHARING, "a100": {"gpu_count": 5}})
    assert "gpu_count is 5" in run.failed("fatal: [a100]").text.partition("fatal: [a100]")[2]


@pytest.mark.parametrize(
    ("playbook", "words"), [("site", "PLAN"), ("validate", "VERDICT"), ("fit", "HELD BY"), ("discover", "cards:")]
)
def test_under_a_json_callback_standard_output_is_json_and_has_the_text(fleet, playbook, words):
    with fleet.started(
        f"gpufleet.cluster.{playbook}", cwd=fleet.folder, hosts=SHARING, env=JSON_CALLBACK, stderr=subprocess.DEVNULL
    ) as run:
        report = json.loads(run.communicate()[0])
    results = [result for each in report["plays"] for task in each["tasks"] for result in task["hosts"].values()]
    assert words in " ".join(line for result in results for line in result.get("output", ()))


def test_a_run_leaves_no_key_of_the_kubeconfig_behind(fleet, tmp_path):
    config = json.loads(fleet.cluster.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    cluster["certificate-authority-data"] = b64encode(Path(cluster.pop("certificate-authority")).read_bytes()).decode()
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    (tmp_path / "temporary").mkdir()
    environment = {"TMPDIR": str(tmp_path / "temporary")}
    fleet.play("gpufleet.cluster.fit", gpu_kubeconfig=str(tmp_path / "kubeconfig"), env=environment).passed()
    assert list((tmp_path / "temporary").iterdir()) == []

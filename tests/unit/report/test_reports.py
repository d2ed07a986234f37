import json
from collections import Counter
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.plugin_config import parse_version
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import (
    FORMATS,
    render_report,
    write_reports,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.table import render
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.units import hardware_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from support.api import over_ssh, without_ssh
from support.cases import CASES, bare_facts, node_of, survey
from support.playbooks import Run
from support.reports import A100, MARKUP, NOON, host, hostile_report, judged, node_object, pod, report_of, unread_host
from support.variables_page import PROJECT

GPU = "nvidia.com/gpu"
CORDONED = Finding("kubelet.cordoned", "the Node is cordoned", "Uncordon it.", severity="warning")


def crash(name):
    return Finding("plugin.crashing", f"the pod {name} keeps exiting", "Read its log.")


def printed(*hosts):
    report = report_of(*hosts)
    return Run(0, "\n".join(render(report["nodes"], report["findings"])))


def offered(cards):
    shares = Counter()
    for device in (device for card in cards for device in card["devices"] if device["resource"]):
        shares[device["resource"]] += device["shares"]
    return shares


def kinds(units):
    return {resource: (unit["unit"], unit["model"], unit["shares"]) for resource, unit in units.items()}


def test_a_hundred_nodes_with_one_fault_give_one_entry():
    names = [f"gpu-{number:03}" for number in range(100)]
    run = printed(host("alone", findings=[CORDONED]), *(host(name, findings=[crash(name)]) for name in names))
    assert [line for line in run.output.splitlines() if "Next:" in line] == [
        "100 nodes, such as gpu-000: [plugin] the pod gpu-000 keeps exiting. Next: Read its log. (plugin.crashing)",
        "alone: [kubelet, warning] the Node is cordoned. Next: Uncordon it. (kubelet.cordoned)",
    ]
    assert run.errors == dict.fromkeys(names, "plugin")
    assert run.ids == {"alone": {"kubelet.cordoned"}} | {name: {"plugin.crashing"} for name in names}


def test_one_node_s_findings_of_one_id_are_all_printed():
    run = printed(host("a", findings=[CORDONED, CORDONED._replace(message="and again")]))
    assert run.output.count("a: [kubelet, warning]") == 2


def test_the_cards_drawn_add_up_to_what_nvidia_s_plugin_was_recorded_to_offer():
    compared = Counter()
    for case in CASES.values():
        if not case.get("capacity") or "labels" not in case or "env" in case:
            continue
        version, node = parse_version(case["plugin_version"]), node_of(case)
        has_mig = any(gpu.get("mig_enabled") for gpu in case["gpus"])
        if has_mig and "nvidia.com/mig.strategy" not in case["labels"]:
            continue  # the cards are offered whole, whatever their instances
        read = over_ssh(case, "a") | {"config": case["config"]}
        from_facts = hardware_of(judged(read, node, version))
        assert offered(from_facts.cards) == case["capacity"], case["id"]
        assert from_facts.units.keys() == case["capacity"].keys(), case["id"]
        compared["facts"] += 1
        if len({gpu["name"] for gpu in case["gpus"]}) == 1:
            from_labels = hardware_of(judged(without_ssh("a"), node, version))
            assert offered(from_labels.cards) == case["capacity"], case["id"]
            assert kinds(from_labels.units) == kinds(from_facts.units), case["id"]
            compared["labels"] += 1
    assert min(compared["facts"], compared["labels"]) > 300, compared


def test_the_json_gives_placement_shares_and_use():
    pods = [pod("one", "a", "mig-1g.5gb", 3), pod("two", "a", "mig-3g.20gb"), pod("pending", None), pod("far", "z")]
    text = render_report(report_of(host("a", A100, gpu_replicas={"1g.5gb": 2}), pods=pods), "json")
    report = json.loads(text)
    assert (report["format"], report["time"], report["passed"]) == (1, "2026-03-01T12:00:00Z", True)
    (node,) = report["nodes"]
    assert node["free"] == {"nvidia.com/mig-1g.5gb": 1, "nvidia.com/mig-2g.10gb": 1, "nvidia.com/mig-3g.20gb": 0}
    assert [each["name"] for each in node["pods"]] == ["jobs/one", "jobs/two"]
    assert node["gpus"][0]["devices"][1] == {
        "resource": "nvidia.com/mig-1g.5gb",
        "profile": "1g.5gb",
        "start": 2,
        "size": 1,
        "memory_mib": 4864,
        "sharing": "time-slicing",
        "shares": 2,
        "memory_per_share_mib": 2432,
    }
    assert "a-secret" not in text


def test_every_field_of_the_json_is_in_the_manual():
    report = report_of(host("a", findings=[CORDONED]), pods=[pod("one", "a")])
    node = report["nodes"][0]
    fields = {*report, *report["findings"][0], *node, *node["gpus"][0], *node["gpus"][0]["devices"][0]}
    fields |= node["offers"][0].keys()
    assert [field for field in fields if f"`{field}`" not in (PROJECT / "docs/reports.md").read_text()] == []


def test_junit_has_a_case_for_each_host_and_only_errors_fail():
    report = report_of(host("a", findings=[crash("x")]), host("b", findings=[CORDONED]), host("c"))
    suite = ElementTree.fromstring(render_report(report, "junit")).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert {case.get("name"): [child.tag for child in case] for case in suite.findall("testcase")} == {
        "a": ["failure"],
        "b": ["system-out"],
        "c": [],
    }
    assert suite.find("properties/property").attrib == {"name": "format", "value": "1"}
    assert suite.find("testcase/failure").get("type") == "plugin.crashing"


def test_metrics_give_zero_for_what_is_missing_and_nothing_for_what_is_unknown():
    report = report_of(host("a", offers={}, findings=[crash("x")], gpu_count=2), unread_host("b"))
    assert [line for line in render_report(report, "metrics").splitlines() if line[0] != "#"] == [
        "gpufleet_report_format 1",
        f"gpufleet_validation_timestamp_seconds {NOON.timestamp():.0f}",
        'gpufleet_node_passed{host="a"} 0',
        'gpufleet_node_passed{host="b"} 1',
        'gpufleet_node_partly_checked{host="a"} 0',
        'gpufleet_node_partly_checked{host="b"} 1',
        'gpufleet_cards_expected{host="a"} 2',
        'gpufleet_cards_found{host="a"} 1',
        'gpufleet_resource_expected{host="a",resource="nvidia.com/gpu"} 1',
        'gpufleet_resource_found{host="a",resource="nvidia.com/gpu"} 0',
        'gpufleet_resource_info{host="a",resource="nvidia.com/gpu",'
        'unit="card",model="Tesla-T4",profile="",shares="1"} 1',
        'gpufleet_findings{host="a",layer="plugin",severity="error",id="plugin.crashing"} 1',
        'gpufleet_findings{host="b",layer="host",severity="warning",id="host.not-checked"} 1',
    ]


def test_markup_stays_text_in_json_and_junit():
    report = hostile_report()
    assert json.loads(render_report(report, "json").encode())["findings"][0]["next"] == MARKUP
    failure = ElementTree.fromstring(render_report(report, "junit").encode()).find("*/testcase/failure")
    assert failure.get("message").endswith(MARKUP)
    assert len(failure) == 0


@pytest.mark.parametrize("facts", [None, bare_facts("1eb8", "1eb8")], ids=["no SSH", "driver in a container"])
def test_a_host_whose_cards_were_not_read_is_described_by_its_labels(facts):
    labels = {"gpu.product": "Tesla-T4-SHARED", "gpu.count": "2", "gpu.replicas": "4", "gpu.memory": "15360"}
    labels |= {"cuda.driver.major": "535", "cuda.driver.minor": "261", "cuda.driver.rev": "03"}
    node = node_object("a", {GPU: 8}, {f"nvidia.com/{key}": value for key, value in labels.items()})
    row = printed(
        (without_ssh("a") if facts is None else survey(facts, "a") | {"config": None, "capacity": None}, node, [])
    ).output.splitlines()[1]
    assert " ".join(row.split()) == "a 2 x Tesla-T4 535.261.03 time-slicing x4 not checked gpu=8 ok"


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("pods", [None, [pod("orphan", "nonsense", count=3)]])
def test_every_format_copes_with_what_is_unknown(name, pods):
    nonsense = {"nvidia.com/gpu.count": "999999999", "nvidia.com/gpu.replicas": "many", "nvidia.com/mig-x.count": "1"}
    hosts = {
        "no-node": unread_host("no-node"),
        "no-labels": unread_host("no-labels", node_object("no-labels", {GPU: 4})),
        "nonsense": unread_host("nonsense", node_object("nonsense", {}, nonsense)),
        "no-facts": ({**host("no-facts", gpu_replicas=2)[0], "facts": None}, None, []),
        "bad-config": ({**host("bad-config")[0], "config": {"version": "v9"}}, None, []),
        "no-driver": (survey(bare_facts("1eb8"), "no-driver"), node_object("no-driver", {}), []),
    }
    text = render_report(report_of(*hosts.values(), pods=pods), name)
    assert [each for each in hosts if each not in text] == []


def test_a_later_time_is_written_and_is_no_change(tmp_path):
    paths = {name: str(tmp_path / "new" / name) for name in FORMATS}
    assert write_reports(report_of(host("a")), paths, check_mode=True)["changed"]
    assert list(tmp_path.iterdir()) == []
    assert write_reports(report_of(host("a")), paths, check_mode=False)["changed"]
    later = NOON + timedelta(hours=1)
    assert not write_reports(report_of(host("a"), time=later), paths, check_mode=False)["changed"]
    assert f"{later.timestamp():.0f}" in (tmp_path / "new/metrics").read_text()
    for name, path in paths.items():
        assert write_reports(report_of(host("a", findings=[CORDONED])), {name: path}, check_mode=False)["changed"]


def test_a_reader_keeps_the_whole_of_the_file_that_it_opened(tmp_path):
    path = tmp_path / "gpu.prom"
    path.write_text("old")
    with path.open() as reader:
        write_reports(report_of(host("a")), {"metrics": str(path)}, check_mode=False)
        assert reader.read() == "old"
    assert (list(tmp_path.iterdir()), path.read_text()[:6]) == ([path], "# HELP")


@pytest.mark.parametrize(
    ("bad", "reason"), [(".", "not a regular file"), ("file/a/b", "Not a directory"), ("junit", "the same path")]
)
def test_a_bad_path_is_named_and_the_other_reports_are_written(tmp_path, bad, reason):
    (tmp_path / "file").touch()
    paths = {"json": str(tmp_path / bad), "junit": str(tmp_path / "junit"), "html": str(tmp_path / "page")}
    result = write_reports(report_of(host("a")), paths, check_mode=False)
    assert result["failed"]
    assert result["msg"].startswith(f"gpu_validate_report_json is {tmp_path / bad}, which cannot be written")
    assert reason in result["msg"]
    assert (tmp_path / "page").exists()

"""The role's last tasks in a real ansible-playbook, with a made-up survey and an API server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from support.playbooks import play
from support.reports import MARKUP, host, pod

from lab.layout import PROJECT

PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - gpufleet.cluster.run_step: {step: open, goal: validate}
    - store_survey: {survey: "{{ lookup('file', 'survey.json') | from_json }}"}
    - gpufleet.cluster.run_step: {step: conclude}
      register: gpu_validate_result
    - import_role: {name: gpufleet.cluster._common, tasks_from: verdict}
"""
STORE_SURVEY = """
from ansible.plugins.action import ActionBase
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._ansible.action import RUNS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run import Run

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        Run.latest(RUNS).note("survey", self._task.args["survey"], task_vars["inventory_hostname"])
        return {}
"""
PODS = "/api/v1/pods"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        # Validation itself may list pods too, but the reports' list is the one of all that are unfinished.
        is_for_reports = url.path == PODS and query.get("fieldSelector", [""])[0].startswith("status.phase")
        self.server.pod_pages += is_for_reports
        status, body = 200, {"metadata": {}, "items": [self.server.node] * (url.path == "/api/v1/nodes")}
        if "limit" not in query:
            status = 404
        elif is_for_reports and self.server.forbids_pods:
            status, body = 403, {"message": "pods is forbidden"}
        elif is_for_reports:
            page = "second" if "continue" in query else "first"
            body = {"metadata": {"continue": "more"} if page == "first" else {}, "items": [pod(page, "a")]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.pod_pages, server.forbids_pods = 0, False
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def validate(api, tmp_path):
    survey, api.node, _findings = host("a", gpu_replicas=8)
    survey["facts"]["driver"].update(state="broken", message=MARKUP)
    kubeconfig = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{api.server_port}"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    (tmp_path / "survey.json").write_text(json.dumps(survey))
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/store_survey.py").write_text(STORE_SURVEY)
    (tmp_path / "play.yml").write_text(PLAYBOOK)

    def run(*options, **reports):
        return play(
            *(tmp_path / "play.yml", "-i", "a,", "-c", "local", *options),
            inventory=False,
            env={"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
            gpu_kubeconfig=str(tmp_path / "kubeconfig"),
            gpu_validate_timeout=0,
            **{f"gpu_validate_report_{name}": str(tmp_path / path) for name, path in reports.items()},
        )

    return run


def test_a_jinja_expression_from_a_node_reaches_later_tasks_as_text(validate, api, tmp_path):
    run = validate(junit="junit.xml").failed("Fail the hosts that are not as they must be")
    assert run.errors == {"a": "driver"}
    assert "{{ 6 * 7 }}{% raw %}" in run.text.partition("Fail the hosts that are not as they must be")[2]
    assert "{{ 6 * 7 }}" in (tmp_path / "junit.xml").read_text()
    assert api.pod_pages == 0


def test_one_paged_list_of_pods_serves_both_reports_that_show_use(validate, api, tmp_path):
    validate(json="report.json", html="report.html").failed("Fail the hosts that are not as they must be")
    assert json.loads((tmp_path / "report.json").read_text())["nodes"][0]["used"] == {"nvidia.com/gpu": 2}
    assert "2 used, 6 free of 8" in (tmp_path / "report.html").read_text()
    assert api.pod_pages == 2


def test_pods_that_may_not_be_listed_cost_only_the_use_and_a_bad_path_fails_the_task(validate, api, tmp_path):
    api.forbids_pods = True
    validate(json="report.json", html=".").failed("cannot say which GPUs are in use", "gpu_validate_report_html is")
    assert json.loads((tmp_path / "report.json").read_text())["nodes"][0]["used"] is None


def test_check_mode_writes_nothing(validate, tmp_path):
    validate("--check", metrics="out/gpu.prom").failed("Fail the hosts that are not as they must be")
    assert not (tmp_path / "out").exists()

"""The real client, against a server on loopback that answers from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.node_control import NodeControl
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client as kube
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import NODES, RETRY_SECONDS, ApiError, Kube


def answer(status, body, **headers):
    def send(handler, length=None):
        data = json.dumps(body).encode()
        handler.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(data[:length])

    return send


def page(*names, token=""):
    return answer(200, {"metadata": {"continue": token}, "items": [{"metadata": {"name": name}} for name in names]})


def throttled(**headers):
    return answer(429, {"message": "Too many requests"}, **headers)


def dropped(_handler):
    """Closes with no answer."""


def cut_short(handler):
    page("lost")(handler, length=10)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(dict(parse_qsl(urlsplit(self.path).query)).get("continue"))
        script = self.server.script
        (script.pop(0) if len(script) > 1 else script[0])(self)

    def do_POST(self):
        self.server.posts.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.do_GET()

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It repeats its last answer. The client's clock moves only by its pauses, which take no time."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokens, server.pauses, server.posts = [], [], []
        clock = SimpleNamespace(sleep=server.pauses.append, monotonic=lambda: sum(server.pauses))
        monkeypatch.setattr(kube, "time", clock)
        config = {
            "clusters": [{"name": "mock", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "current-context": "mock",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        server.kube = Kube(str(tmp_path / "kubeconfig"), None)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def listed(server, *script):
    server.script = list(script)
    return [node["metadata"]["name"] for node in server.kube.items(NODES)]


def test_throttling_is_waited_out_for_as_long_as_the_server_asks(server):
    assert listed(server, throttled(Retry_After=7), throttled(), throttled(Retry_After="soon"), page("a")) == ["a"]
    assert server.pauses == [7, 1, 1]


@pytest.mark.parametrize(("seconds", "waited"), [(10, RETRY_SECONDS), (3600, 0)])
def test_throttling_that_outlasts_the_patience_is_reported(server, seconds, waited):
    with pytest.raises(ApiError, match=r"answered 429 .*Too many requests"):
        listed(server, throttled(Retry_After=seconds))
    assert sum(server.pauses) == waited


def test_a_call_that_must_not_wait_is_not_retried(server):
    server.script = [throttled(Retry_After=1), page()]
    with pytest.raises(ApiError, match="answered 429"):
        server.kube.call("GET", NODES, retry=False)


@pytest.mark.parametrize("trouble", [dropped, cut_short, throttled(), answer(503, {})])
def test_a_page_that_fails_is_asked_for_again(server, trouble):
    assert listed(server, trouble, page("a", token="next"), *[trouble] * 3, page("b")) == ["a", "b"]
    assert server.tokens == [None] * 2 + ["next"] * 4


def test_an_address_that_has_never_answered_gets_one_more_try(server):
    with pytest.raises(GpuError, match="does not answer"):
        listed(server, dropped)
    assert len(server.tokens) == 2


def test_a_list_goes_on_with_the_token_that_replaces_an_expired_one(server):
    expired = answer(410, {"metadata": {"continue": "new"}})
    assert listed(server, page("a", token="old"), expired, page("b")) == ["a", "b"]
    assert server.tokens == [None, "old", "new"]


@pytest.mark.parametrize("metadata", [{}, {"continue": "old"}])
def test_an_expired_token_with_no_other_is_reported(server, metadata):
    with pytest.raises(ApiError, match="answered 410"):
        listed(server, page("a", token="old"), answer(410, {"metadata": metadata}))


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_names_the_permission_at_once(server, status):
    with pytest.raises(ApiError, match=f"answered {status} .*permission to list nodes. .*gpu_kubeconfig"):
        listed(server, answer(status, {"message": "no"}))
    assert server.pauses == []


def test_after_a_reboot_a_server_that_is_silent_and_then_forbids_all_is_waited_for(server):
    forbidden, control = answer(403, {"message": "forbidden"}), NodeControl(server.kube, {})
    server.script = [*[dropped] * 2 * RETRY_SECONDS, forbidden, forbidden, answer(200, {"metadata": {}})]
    control.wait_for_api_server("node1", 600)
    assert len(server.script) == 1
    server.script = [forbidden]
    with pytest.raises(GpuError, match=r"not back 5 s after the reboot .* answered 403"):
        control.wait_for_api_server("node1", 5)


def refusal(server, status, body):
    server.script = [answer(status, body)]
    with pytest.raises(ApiError) as caught:
        server.kube.call("GET", NODES, retry=False)
    return caught.value


def test_a_disruption_budget_is_told_from_throttling(server):
    cause = {"reason": "DisruptionBudget", "message": "The disruption budget web needs 2 healthy pods"}
    body = {"reason": "TooManyRequests", "message": "Cannot evict pod"}
    budget = refusal(server, 429, {**body, "details": {"causes": [cause]}})
    throttling = refusal(server, 429, {**body, "details": {"retryAfterSeconds": 1}})
    assert (budget.reason, budget.said) == ("TooManyRequests", "Cannot evict pod")
    assert budget.causes == {"DisruptionBudget": cause["message"]}
    assert throttling.causes == {}


def test_a_terminating_namespace_is_not_blamed_on_permissions(server):
    details = {"causes": [{"reason": "NamespaceTerminating", "message": "namespace jobs is being terminated"}]}
    error = refusal(server, 403, {"reason": "Forbidden", "message": "unable to create", "details": details})
    assert list(error.causes) == ["NamespaceTerminating"]
    assert "permission" not in str(error)


@pytest.mark.parametrize(
    "body",
    [{"error": "session expired"}, ["session expired"], {"message": None, "metadata": "session expired", "details": 3}],
)
def test_a_gateway_s_refusal_keeps_its_text(server, body):
    assert "session expired" in str(refusal(server, 403, body))


def test_a_disruption_budget_is_not_waited_out_like_throttling(server):
    details = {"causes": [{"reason": "DisruptionBudget", "message": "needs 2 healthy pods"}]}
    with pytest.raises(ApiError, match="answered 429"):
        listed(server, answer(429, {"message": "Cannot evict pod", "details": details}))
    assert server.pauses == []


@pytest.mark.parametrize(
    "body",
    [{"status": "ok"}, ["ok"], "ok", {"metadata": "ok"}, {"metadata": {}, "ok": 1}, {"metadata": {}, "items": ["ok"]}],
    ids=str,
)
def test_a_gateway_s_own_success_is_no_list(server, body):
    with pytest.raises(GpuError, match=r"gpu_kubeconfig .* is no API server.*ok"):
        listed(server, answer(200, body))


def test_a_gateway_s_own_success_is_no_object(server):
    server.script = [answer(200, {"status": "ok"})]
    with pytest.raises(GpuError, match="is no API server"):
        server.kube.get(f"{NODES}/gpu01")


def test_a_redirect_to_a_login_page_is_no_pod_s_log(server):
    server.script = [answer(302, "Found", Location="/login")]
    with pytest.raises(GpuError, match=r"is no API server.* redirect"):
        server.kube.text("GET", "/api/v1/namespaces/default/pods/job/log")


def test_a_cache_that_repeats_one_page_ends_the_list(server):
    with pytest.raises(GpuError, match="same page"):
        listed(server, *[page("a", token="next")] * 5, page("b"))


def test_an_eviction_is_sent_again_with_its_body_and_its_dry_run(server):
    server.script = [throttled(), dropped, answer(503, {}), answer(201, {"kind": "Status", "metadata": {}})]
    path, eviction = "/api/v1/namespaces/jobs/pods/train/eviction", {"metadata": {"name": "train"}}
    assert server.kube.call("POST", path, eviction, dryRun="All")["kind"] == "Status"
    assert server.posts == [(f"{path}?dryRun=All", eviction)] * 4


@pytest.mark.parametrize("path", ["/version", "/api/v1", "/apis", "/apis/resource.k8s.io/v1"])
def test_discovery_needs_no_metadata(server, path):
    server.script = [answer(200, {"resources": []})]
    assert server.kube.get(path) == {"resources": []}

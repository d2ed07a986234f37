"""Kubeconfigs that work with kubectl, against a TLS server and proxies on loopback."""

import base64
import json
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
import urllib3
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client, connection
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import NODES, Kube

PASSWORD, ESCAPED_PASSWORD = "hunter@2", "hunter%402"
NODE_LIST = json.dumps({"metadata": {}, "items": [{"metadata": {"name": "gpu01"}}]}).encode()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """As MicroK8s made them up to 1.33: the authority has no keyUsage."""
    folder = tmp_path_factory.mktemp("certificates")
    (folder / "empty.cnf").touch()

    def make(name, *options):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", f"{name}.key")
        request = ("req", "-x509", "-config", "empty.cnf", "-subj", f"/CN={name}", "-out", f"{name}.crt")
        subprocess.run(["openssl", *request, *key, *options], cwd=folder, check=True, capture_output=True)

    for authority in ("authority", "stranger"):
        make(authority, "-addext", "basicConstraints=critical,CA:TRUE")
    make("server", "-CA", "authority.crt", "-CAkey", "authority.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return folder


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        if self.headers["Authorization"] == "Bearer revoked":
            self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\n\r\n{}")
            return
        if self.server.endless_start is None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + NODE_LIST)
            return
        with suppress(OSError):
            self.wfile.write(self.server.endless_start)
            while not self.server.has_ended.wait(0.02):
                self.wfile.write(b" ")


def relay(near, port):
    with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
        while True:
            source = select.select([near, far], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            (far if source is near else near).sendall(data)


class HttpProxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(f'ops:{PASSWORD}'.encode()).decode()}":
            self.wfile.write(b"HTTP/1.0 407 Proxy Authentication Required\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        relay(self.connection, int(self.path.rpartition(":")[2]))


class SocksProxy(socketserver.StreamRequestHandler):
    """RFC 1928, with the user name and password of RFC 1929."""

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        self.rfile.read(1), self.counted()
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        is_known = (self.counted(), self.counted()) == (b"ops", PASSWORD.encode())
        self.wfile.write(b"\1\0" if is_known else b"\1\1")
        if is_known:
            port = int.from_bytes(self.rfile.read(10)[8:])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            relay(self.connection, port)


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def start(handler, tls=None):
            server = servers.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler))
            server.daemon_threads = True
            server.port = server.server_address[1]
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            servers.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def api(serve, certificates, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_RETRY_SECONDS", 0)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    server = serve(Api, tls)
    server.requests, server.endless_start, server.has_ended = [], None, threading.Event()

    def nodes(user=None, **cluster):
        cluster = {
            "server": f"https://127.0.0.1:{server.port}",
            "certificate-authority": str(certificates / "authority.crt"),
            **{key.replace("_", "-"): value for key, value in cluster.items()},
        }
        config = {
            "clusters": [{"name": "mock", "cluster": {key: value for key, value in cluster.items() if value}}],
            "users": [{"name": "mock", "user": user or {"token": "plain"}}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
            "current-context": "mock",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        server.kube = Kube(str(tmp_path / "kubeconfig"), None)
        return [node["metadata"]["name"] for node in server.kube.items(NODES)]

    server.nodes = nodes
    yield server
    server.has_ended.set()


def test_an_authority_without_key_usage_is_accepted_under_python_3_13_s_defaults(api, monkeypatch):
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(version_info=(3, 13, 0)))
    assert urllib3.util.create_urllib3_context().verify_flags & ssl.VERIFY_X509_STRICT
    assert api.nodes() == ["gpu01"]


def test_a_certificate_that_the_kubeconfig_does_not_vouch_for_is_refused(api, certificates):
    strangers = {"certificate_authority": str(certificates / "stranger.crt")}
    for cluster in (strangers, {"certificate_authority": None}, {"tls_server_name": "other"}):
        with pytest.raises(GpuError, match="has a certificate that the kubeconfig does not trust"):
            api.nodes(**cluster)
    assert api.requests == []


def test_the_certificates_of_both_ends_are_known(api, certificates):
    api.nodes({"client-certificate": f"{certificates}/stranger.crt", "client-key": f"{certificates}/stranger.key"})
    found = [
        (certificate.name, (certificate.expires - certificate.starts).days) for certificate in api.kube.certificates()
    ]
    assert found == [("server", 30), ("stranger", 30)]  # openssl's default


def test_a_certificate_that_has_expired_comes_with_the_cure(api, certificates, serve):
    request = "req -new -config empty.cnf -subj /CN=old -addext subjectAltName=IP:127.0.0.1 -key server.key -out old"
    signing = "x509 -req -in old -copy_extensions copy -CA authority.crt -CAkey authority.key -days -1 -out expired.crt"
    for command in (request, signing):
        subprocess.run(["openssl", *command.split()], cwd=certificates, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "expired.crt", certificates / "server.key")
    with pytest.raises(GpuError, match=r"has expired.*kubeadm certs renew all"):
        api.nodes(server=f"https://127.0.0.1:{serve(Api, tls).port}")


def test_a_kubeconfig_without_an_authority_uses_the_system_s(api, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "authority.crt"))
    assert api.nodes(certificate_authority=None) == ["gpu01"]


def test_the_system_s_authorities_do_not_count_beside_the_kubeconfig_s(api, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "authority.crt"))
    with pytest.raises(GpuError, match="certificate"):
        api.nodes(certificate_authority=str(certificates / "stranger.crt"))


def test_a_kubeconfig_may_skip_verification(api):
    with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
        assert api.nodes(certificate_authority=None, insecure_skip_tls_verify=True) == ["gpu01"]


@pytest.mark.parametrize(("scheme", "handler"), [("http", HttpProxy), ("socks5", SocksProxy)])
def test_a_proxy_gets_its_password_and_no_one_else_does(api, serve, scheme, handler):
    address = f"127.0.0.1:{serve(handler).port}"
    assert api.nodes(proxy_url=f"{scheme}://ops:{ESCAPED_PASSWORD}@{address}") == ["gpu01"]
    assert "Proxy-Authorization" not in api.requests[0]
    with pytest.raises(GpuError, match=f"through the proxy {scheme}://{address}") as caught:
        api.nodes(proxy_url=f"{scheme}://ops:wrong-hunter@{address}")
    assert "hunter" not in str(caught.value)


def test_the_environment_s_proxy_is_used_as_kubectl_uses_it(api, serve, monkeypatch):
    monkeypatch.setenv("https_proxy", f"ops:wrong@127.0.0.1:{serve(HttpProxy).port}")
    monkeypatch.setenv("no_proxy", "example.test")
    assert api.nodes() == ["gpu01"]  # never for loopback
    monkeypatch.setattr(connection, "LOOPBACK", ())
    with pytest.raises(GpuError, match=r"through the proxy .*407"):
        api.nodes()
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    assert api.nodes() == ["gpu01"]


@pytest.mark.parametrize("url", ["ftp://ops:hunter@127.0.0.1:1", "http://ops:hunter@127.0.0.1:port", "ops:hunter@"])
def test_a_proxy_url_that_is_none_is_named_without_its_text(api, url):
    with pytest.raises(GpuError, match="proxy-url") as caught:
        api.nodes(proxy_url=url)
    assert "hunter" not in str(caught.value)


def test_socks_without_its_package_says_what_to_install(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "urllib3.contrib.socks", None)
    with pytest.raises(GpuError, match="pip install PySocks"):
        api.nodes(proxy_url="socks5://127.0.0.1:1")


def logs_in_with(*command):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command[0], "args": list(command[1:])}}


def credential(**status):
    return json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})


def test_an_exec_plugin_s_token_is_sent(api):
    api.nodes(logs_in_with("echo", credential(token="fresh")))
    assert api.requests[0]["Authorization"] == "Bearer fresh"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", "echo Your session has expired >&2; exit 1"], "Your session has expired"),
        (["no-such-login-tool"], "no-such-login-tool"),
        (["echo", credential()], "missing token"),
    ],
)
def test_an_exec_plugin_that_fails_is_named_and_nothing_is_sent(api, command, cause):
    with pytest.raises(GpuError, match=f"login command .* failed: .*{cause}"):
        api.nodes(logs_in_with(*command))
    assert api.requests == []


def test_an_exec_plugin_that_fails_to_renew_its_token_is_named(api, tmp_path):
    expired = credential(token="old", expirationTimestamp="2020-01-01T00:00:00Z")
    script = f"mkdir {tmp_path}/once 2> /dev/null && echo '{expired}' || {{ echo logged out >&2; exit 1; }}"
    with pytest.raises(GpuError, match=r"login command .* failed: .*logged out"):
        api.nodes(logs_in_with("sh", "-c", script))


def test_a_login_that_is_no_longer_accepted_is_made_again_once(api, tmp_path):
    revoked, fresh = credential(token="revoked"), credential(token="fresh")
    script = f"mkdir {tmp_path}/once 2> /dev/null && echo '{revoked}' || echo '{fresh}'"
    assert api.nodes(logs_in_with("sh", "-c", script)) == ["gpu01"]
    with pytest.raises(GpuError, match="answered 401"):
        api.nodes(logs_in_with("echo", revoked))
    assert len(api.requests) == 4


def test_a_login_s_certificate_is_replaced_by_that_of_the_next_login(api, certificates, tmp_path):
    for name, token in (("stranger", {"token": "revoked"}), ("server", {})):
        pair = {"clientCertificateData": f"{name}.crt", "clientKeyData": f"{name}.key"}
        pair = {key: (certificates / file).read_text() for key, file in pair.items()}
        (tmp_path / name).write_text(credential(**pair, **token))
    api.nodes(logs_in_with("sh", "-c", f"cd {tmp_path}; mkdir once 2> /dev/null && cat stranger || cat server"))
    served, own = api.kube.certificates()
    assert (own, api.requests[-1]["Authorization"]) == (served, None)


def test_a_kubeconfig_that_impersonates_does_so_as_kubectl_does(api):
    api.nodes({"token": "plain", "as": "zoë", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}})
    (headers,) = api.requests
    assert (headers["Impersonate-User"].encode("latin-1").decode(), headers["Impersonate-Uid"]) == ("zoë", "7")
    assert (headers.get_all("Impersonate-Group"), headers["Impersonate-Extra-x%2Fy"]) == (["a", "b"], "z")


def test_a_token_file_goes_before_a_token_and_is_read_again(api, tmp_path):
    (tmp_path / "token").write_text("first\r\n")
    api.nodes({"token": "plain", "tokenFile": "token"})
    (tmp_path / "token").write_text("second\n")
    list(api.kube.items(NODES))
    assert [request["Authorization"] for request in api.requests] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize("token", ["hunter2\nmore", "hunter2\u2026"])
def test_a_token_that_cannot_be_sent_is_named_and_not_shown(api, token):
    with pytest.raises(GpuError, match="token") as refusal:
        api.nodes({"token": token})
    assert "hunter2" not in str(refusal.value)


def test_a_password_in_the_server_s_address_is_not_shown(api, certificates):
    with pytest.raises(GpuError) as refusal:
        api.nodes(
            server=f"https://ops:hunter2@127.0.0.1:{api.port}", certificate_authority=str(certificates / "stranger.crt")
        )
    assert "hunter2" not in str(refusal.value)


def test_an_exec_plugin_that_hangs_meets_a_deadline(api, monkeypatch):
    monkeypatch.setattr(connection, "LOGIN_SECONDS", 0.05)
    with pytest.raises(GpuError, match=r"login command .* did not end"):
        api.nodes(logs_in_with("sleep", "1"))


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nServer:", b"HTTP/1.0 200 OK\r\n\r\n{"], ids=["header", "body"])
def test_an_answer_that_drips_for_ever_meets_a_deadline(api, monkeypatch, start):
    monkeypatch.setattr(connection, "CALL_SECONDS", 0.2)
    api.endless_start = start
    with pytest.raises(GpuError, match=r"does not answer: no whole answer came in 0.2 s"):
        api.nodes()

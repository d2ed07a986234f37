"""The way to an API server as a kubeconfig describes it: credentials, TLS and proxy. Nothing here waits for ever."""

from __future__ import annotations

import json
import logging
import re
import ssl
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document
from .certificates import Certificate, NotingContext, first_certificate_in, parse_certificate
from .identity import identity_headers
from .kubeconfig import LOOPBACK, chosen_cluster

# Here and not where it is used: each task runs in a fork, and would import it again.
try:
    import urllib3
    from kubernetes import client, config
    from requests.utils import get_environ_proxies
except ImportError:
    HAS_CLIENT = False
else:
    HAS_CLIENT = True

Result = TypeVar("Result")

CALL_SECONDS = 120  # for a whole answer, however slowly it comes
LOGIN_SECONDS = 300  # a login command may wait for its user's browser
CERTIFICATE_HAS_EXPIRED = 10  # OpenSSL's code
RENEW_CERTIFICATES = (
    "If kubeadm made the cluster, run `kubeadm certs renew all` on each control plane, restart its static pods, and "
    "copy its new admin.conf to wherever the old one was used."
)


class NoAnswerError(Exception):
    """No whole answer came. Another try may go better."""


class Answer(NamedTuple):
    status: int
    text: str
    headers: Mapping[str, str]


class Proxy(NamedTuple):
    url: str  # without the user and the password, so it may be shown
    user: str | None
    password: str | None


class Connection:
    def __init__(self, kubeconfig: str | None, context: str | None, source: str, folder: str | None = None) -> None:
        """`source` names the kubeconfig and the context in messages. Its embedded keys are written to `folder`."""
        if not HAS_CLIENT:
            raise GpuError("The controller lacks the Python package kubernetes. Run: pip install -r requirements.txt")
        self._source, self._folder = source, folder
        self._chosen = chosen_cluster(kubeconfig, context, source)
        self._user: Document = next((entry["user"] for entry in self._chosen["users"]), {})
        self._connect()

    def _connect(self) -> None:
        self._configuration = client.Configuration()
        self._logging_in(self._load)
        self.address = re.sub(r"//[^/]*@", "//", str(self._configuration.host))  # a password there would reach messages
        proxy = self._proxy()
        self._context = NotingContext(ssl.PROTOCOL_TLS_CLIENT)
        self._pool = self._open_pool(proxy)
        self.description = f"{self.address}, from {self._source}" + (
            f", through the proxy {proxy.url}" if proxy else ""
        )

    def send(self, method: str, target: str, body: object, silence_seconds: float) -> Answer:
        answer = self._send(method, target, body, silence_seconds)
        # The client renews only a token that states its expiry, and a login's certificate may last five minutes.
        if answer.status == 401 and self._user.get("exec"):
            self._connect()
            return self._send(method, target, body, silence_seconds)
        return answer

    def _send(self, method: str, target: str, body: object, silence_seconds: float) -> Answer:
        credentials = self._logging_in(self._configuration.auth_settings)  # this renews a token that has expired
        login = next((entry["value"] for entry in credentials.values() if entry["value"]), None)
        headers = urllib3.HTTPHeaderDict()
        for name, value in identity_headers(self._user, login, self._source):
            headers.add(name, value)
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        if "includeObject=" in target:  # an option that only a table has
            headers["Accept"] = "application/json;as=Table;g=meta.k8s.io;v=v1"
            headers["Accept-Encoding"] = "gzip"  # a roll reads one for each node, and its rows are much alike

        def request() -> Answer:
            response = self._pool.request(
                method,
                self.address + target,
                body=None if body is None else json.dumps(body),
                headers=headers,
                retries=False,
                timeout=silence_seconds,
            )
            return Answer(response.status, response.data.decode(errors="replace"), response.headers)

        try:
            return _within(CALL_SECONDS, request)
        except TimeoutError:
            raise NoAnswerError(f"no whole answer came in {CALL_SECONDS:g} s") from None
        except urllib3.exceptions.HTTPError as error:
            if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
                if error.args[0].verify_code == CERTIFICATE_HAS_EXPIRED:
                    raise GpuError(
                        f"The server {self.description}, has a certificate that has expired. {RENEW_CERTIFICATES}"
                    ) from None
                raise GpuError(
                    f"The server {self.description}, has a certificate that the kubeconfig does not trust: "
                    f"{error.args[0].verify_message}"
                ) from None
            raise NoAnswerError(str(error.__cause__ or error)) from None

    def server_certificate(self) -> Certificate | None:
        """Known once the server has answered over TLS."""
        return parse_certificate(der) if (der := self._context.server_certificate) else None

    def client_certificate(self) -> Certificate | None:
        return first_certificate_in(path) if (path := self._configuration.cert_file) else None

    def _load(self) -> None:
        try:
            config.load_kube_config_from_dict(
                self._chosen, None, self._configuration, persist_config=False, temp_file_path=self._folder
            )
        except Exception as error:  # a malformed file raises whatever it trips over
            # Other messages may quote the file, which holds credentials.
            reason = str(error) if isinstance(error, config.ConfigException) else "It is not a kubeconfig."
            raise GpuError(f"No cluster can be read from {self._source}. {reason[:200]}") from None

    def _logging_in(self, action: Callable[[], Result]) -> Result:
        """When a kubeconfig's exec plugin fails, the client only logs that, and goes on with no credentials."""
        errors = _LoggedErrors()
        logging.getLogger().addHandler(errors)
        try:
            result = _within(LOGIN_SECONDS, action)
        except TimeoutError:
            raise GpuError(f"The login command in {self._source} did not end in {LOGIN_SECONDS:g} s.") from None
        finally:
            logging.getLogger().removeHandler(errors)
        if errors.messages:
            raise GpuError(f"The login command in {self._source} failed: {errors.messages[0][:500]}")
        return result

    def _proxy(self) -> Proxy | None:
        """As kubectl chooses it: the kubeconfig's, or else the environment's unless the server is on loopback."""
        if given := self._chosen["clusters"][0]["cluster"].get("proxy-url"):  # older clients pass over it
            return _parse_proxy(str(given), f"The proxy-url in {self._source}")
        server = urlsplit(self.address)
        url = None if server.hostname in LOOPBACK else get_environ_proxies(self.address).get(server.scheme)
        if not url:
            return None
        return _parse_proxy(url if "://" in url else f"http://{url}", f"The controller's {server.scheme}_proxy")

    def _open_pool(self, proxy: Proxy | None) -> urllib3.PoolManager:
        given = self._configuration
        # From Python 3.13 on, urllib3's own context rejects an authority without keyUsage, which kubectl accepts.
        context = self._context
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = given.verify_ssl
        if given.verify_ssl and not given.ssl_ca_cert:
            context.load_default_certs()
        tls = {
            "ssl_context": context,
            "cert_reqs": ssl.CERT_REQUIRED if given.verify_ssl else ssl.CERT_NONE,
            "ca_certs": given.ssl_ca_cert,
            "cert_file": given.cert_file,
            "key_file": given.key_file,
            "server_hostname": given.tls_server_name,
        }
        if proxy is None:
            return urllib3.PoolManager(**tls)
        if proxy.url.startswith("http"):
            login = f"{proxy.user}:{proxy.password or ''}" if proxy.user else None
            return urllib3.ProxyManager(proxy.url, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **tls)
        try:
            from urllib3.contrib.socks import SOCKSProxyManager  # noqa: PLC0415 - it warns where PySocks is missing
        except ImportError:
            raise GpuError(f"The controller needs a package to use {proxy.url}. Run: pip install PySocks") from None
        # With the h the proxy resolves the server's name, as it does for kubectl.
        return SOCKSProxyManager(proxy.url.replace("socks5:", "socks5h:"), proxy.user, proxy.password, **tls)


class _LoggedErrors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "kube_config":
            self.messages.append(record.getMessage())


def _parse_proxy(url: str, subject: str) -> Proxy:
    # The text is not shown, as it may hold a password.
    refusal = GpuError(f"{subject} cannot be used. Write it like http://HOST:PORT or socks5://USER:PASSWORD@HOST:PORT.")
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https", "socks5", "socks5h") and parts.hostname and parts.port != 0
    except ValueError:
        raise refusal from None
    if not is_usable or "@" in parts.path + parts.query + parts.fragment:
        raise refusal
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return Proxy(address, parts.username and unquote(parts.username), parts.password and unquote(parts.password))


def _within(seconds: float, action: Callable[[], Result]) -> Result:
    """A socket's timeout starts anew with every byte, so it is no deadline. A late thread ends with its process."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(action())
        except Exception as error:  # raised again in the caller's thread
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:  # Python 3.12 starts no thread in an exit hook, and a run tidies up in one
        run()
    return outcome.result(seconds)

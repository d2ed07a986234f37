"""The Kubernetes API as raw JSON. The official client only reads the kubeconfig."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from ...module_utils._base.errors import GpuError
from .certificates import Certificate
from .connection import Connection, NoAnswerError
from .kubeconfig import describe_source
from .objects import KubeObject

Result = TypeVar("Result")

NODES, PODS = "/api/v1/nodes", "/api/v1/pods"
VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
ACTIVE = "status.phase!=Succeeded,status.phase!=Failed"
PAGE_SIZE = 500
POLL_SECONDS = 1.0
RETRY_SECONDS = 30
FIRST_RETRY_SECONDS = 1.5  # one more try, for a connection that was dropped at once
SILENCE_SECONDS, FIRST_SILENCE_SECONDS = 60, 15  # without a byte from the server
DISCOVERY = re.compile(r"/(version|api(/[^/]+)?|apis(/[^/]+){0,2})/?")  # the answers that have no metadata
TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
DISRUPTION_BUDGET = "DisruptionBudget"  # the cause of a 429 that is no throttling
NAMESPACE_TERMINATING = "NamespaceTerminating"  # the cause of a 403 that is no lack of permission


class ApiError(GpuError):
    """An answer of 400 or above. A gateway's own answer has no reason and no causes."""

    def __init__(
        self,
        status: int,
        message: str,
        resume_token: str | None = None,
        *,
        reason: str = "",
        causes: Mapping[str, str] | None = None,
        said: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.resume_token = resume_token
        self.reason = reason  # such as TooManyRequests or Forbidden
        self.causes = dict(causes or {})  # each cause's reason, such as DisruptionBudget, with its message
        self.said = said  # the server's own words


def permission(method: str, path: str) -> str:
    """As a Role would spell it."""
    words = path.strip("/").split("/")
    group, words = ("", words[2:]) if words[0] == "api" else (f".{''.join(words[1:2])}", words[3:])
    scope = ""
    if len(words) > 2 and words[0] == "namespaces":
        scope, words = f" in the namespace {words[1]}", words[2:]
    verb = VERBS.get(method) or ("get" if len(words) > 1 else "list")
    return f"{verb} {'/'.join(words[::2])}{group}{scope}"


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _mapping(value: object) -> KubeObject:
    return value if isinstance(value, dict) else {}


def _causes(status: KubeObject) -> dict[str, str]:
    listed = _mapping(status.get("details")).get("causes")
    causes = map(_mapping, listed) if isinstance(listed, list) else ()
    return {str(cause["reason"]): str(cause.get("message", "")) for cause in causes if "reason" in cause}


def _is_object(value: object) -> bool:
    return isinstance(_mapping(value).get("metadata"), dict)


def _is_list(answer: KubeObject) -> bool:
    items = answer.get("items", False)
    return items is None or (isinstance(items, list) and all(map(_is_object, items)))


def _is_transient(status: int, text: str) -> bool:
    """A disruption budget answers 429 too, and whoever evicts decides how long to wait for that."""
    if status == 429:
        return DISRUPTION_BUDGET not in _causes(_mapping(_json(text)))
    return status == 0 or status in TRANSIENT_STATUSES


def _lightened(item: KubeObject) -> KubeObject:
    """Without the bulk of a large list, which is never read."""
    item["metadata"].pop("managedFields", None)
    item.get("status", {}).pop("images", None)
    return item


def poll(probe: Callable[[], Result], is_done: Callable[[Result], object], seconds: float, rest: int = 1) -> Result:
    """Return the first result that is done, or the last one. A pause is `rest` times as long as its probe."""
    deadline = time.monotonic() + seconds
    while True:
        started = time.monotonic()
        result = probe()
        now = time.monotonic()
        if is_done(result) or now >= deadline:
            return result
        # A large cluster is asked less often.
        time.sleep(min(max(POLL_SECONDS, (now - started) * rest), deadline - now))


class Kube:
    _server = "the API server"
    address: str | None = None
    _retry_after = 0  # the seconds that the last answer asked for

    def __init__(
        self,
        kubeconfig: str | None,
        context: str | None,
        has_answered: bool = False,
        folder: str | None = None,
        source: str | None = None,
    ) -> None:
        """A server that has never answered is taken for a wrong address, and is not waited for."""
        self.source = source or describe_source(kubeconfig, context)
        self.kubeconfig, self.context = kubeconfig, context
        self.has_answered = has_answered
        self.now = datetime.now(UTC)  # by the server's clock, once it has answered
        self._connection = Connection(kubeconfig, context, self.source, folder)
        self._server, self.address = self._connection.description, self._connection.address

    def call(self, method: str, path: str, body: object = None, retry: bool = True, **query: object) -> Any:
        """With `retry`, a lost connection, throttling and a server's error are tried again, whatever the method."""
        text = self.text(method, path, body, retry, **query)
        answer = _json(text)
        if not _is_object(answer) and not (isinstance(answer, dict) and DISCOVERY.fullmatch(path)):
            raise self._no_api_server(path, text)
        return answer

    def text(self, method: str, path: str, body: object = None, retry: bool = True, **query: object) -> str:
        target = f"{path}?{urlencode(query)}"
        status, text = (self._insist if retry else self._send)(method, target, body)
        if not status:
            raise GpuError(f"The API server {self._server}, does not answer: {text}")
        self.has_answered = True
        if status < 300:
            return text
        if status < 400:
            raise self._no_api_server(path, f"a redirect ({status}) {text}")
        raise self._refusal(method, path, status, text)

    def certificates(self) -> tuple[Certificate | None, Certificate | None]:
        """The server's, and the kubeconfig's own."""
        return self._connection.server_certificate(), self._connection.client_certificate()

    def get(self, path: str) -> KubeObject | None:
        return self._unless_absent("GET", path)

    def delete(self, path: str, body: object = None) -> None:
        self._unless_absent("DELETE", path, body)

    def patch(self, path: str, patch: object) -> KubeObject:
        return dict(self.call("PATCH", path, patch))

    def items(self, path: str, **query: object) -> Iterator[KubeObject]:
        query["limit"] = PAGE_SIZE
        while True:
            try:
                page = self.call("GET", path, None, True, **query)
            except ApiError as error:
                # With an expired token comes one that goes on from the same item, in newer data.
                if error.status != 410 or error.resume_token in (None, query.get("continue")):
                    raise
                query["continue"] = error.resume_token
                continue
            if not _is_list(page):
                raise self._no_api_server(path, json.dumps(page))
            token = page["metadata"].get("continue")
            if token and token == query.get("continue"):
                raise GpuError(f"{self._server}, gives the same page of {path} again. Is there a cache before it?")
            # Popped, so that this page is freed before the next is read.
            yield from map(_lightened, page.pop("items") or ())
            if not token:
                return
            query["continue"] = token

    def rows(self, path: str, **query: object) -> list[dict[str, object]]:
        """The columns that `kubectl get` prints, by their titles: some 200 bytes for a Node, in place of 10,000."""
        table = self.call("GET", path, None, True, **query, includeObject="None")
        if "columnDefinitions" not in table:
            raise self._no_api_server(path, json.dumps(table))
        titles = [column["name"] for column in table["columnDefinitions"]]
        return [dict(zip(titles, row["cells"], strict=False)) for row in table["rows"] or ()]

    def active_pods(self, node: str) -> list[KubeObject]:
        return list(self.items(PODS, fieldSelector=f"spec.nodeName={node},{ACTIVE}"))

    def active_pods_on(self, nodes: Collection[str]) -> Iterator[KubeObject]:
        """One list for them all: the server may scan every pod for each node that it is asked about."""
        if len(nodes) < 2:
            return (pod for node in nodes for pod in self.active_pods(node))
        names = set(nodes)
        return (pod for pod in self.items(PODS, fieldSelector=ACTIVE) if pod["spec"].get("nodeName") in names)

    def _no_api_server(self, path: str, text: str) -> GpuError:
        return GpuError(f"{self._server}, is no API server, or a gateway answers for it. {path} gave: {text[:200]}")

    def _refusal(self, method: str, path: str, status: int, text: str) -> ApiError:
        answer = _mapping(_json(text))
        said = answer["message"] if isinstance(answer.get("message"), str) else text[:200]
        causes = _causes(answer)
        message = f"The API server answered {status} to {method} {path}: {said}"
        if status in (401, 403) and NAMESPACE_TERMINATING not in causes:
            message += (
                f". This needs the permission to {permission(method, path)}. Check the credentials in {self.source}."
            )
        resume_token = _mapping(answer.get("metadata")).get("continue")
        return ApiError(status, message, resume_token, reason=str(answer.get("reason", "")), causes=causes, said=said)

    def _insist(self, method: str, target: str, body: object) -> tuple[int, str]:
        started = time.monotonic()
        while True:
            self._retry_after = 0
            status, text = self._send(method, target, body)
            self.has_answered |= status == 429
            pause = max(POLL_SECONDS, self._retry_after)
            patience = RETRY_SECONDS if self.has_answered else FIRST_RETRY_SECONDS
            if not _is_transient(status, text) or time.monotonic() + pause > started + patience:
                return status, text
            time.sleep(pause)

    def _unless_absent(self, method: str, path: str, body: object = None) -> KubeObject | None:
        try:
            return dict(self.call(method, path, body))
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def _send(self, method: str, target: str, body: object) -> tuple[int, str]:
        """Status 0 means no answer."""
        silence_seconds = SILENCE_SECONDS if self.has_answered else FIRST_SILENCE_SECONDS
        try:
            answer = self._connection.send(method, target, body, silence_seconds)
        except NoAnswerError as error:
            return 0, str(error)
        with suppress(ValueError):
            self.now = parsedate_to_datetime(answer.headers.get("Date", "")).astimezone(UTC)
        with suppress(ValueError):
            self._retry_after = int(answer.headers.get("Retry-After", ""))
        return answer.status, answer.text

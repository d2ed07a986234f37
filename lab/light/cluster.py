"""A client of the light tier's API server, for tests and stand-ins."""

import json
import secrets
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import urllib3

from lab.process import LabError, in_parallel, write

LOOPBACK = "127.0.0.1"
NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
COPIES_AT_ONCE = 40  # etcd takes 1.5 MiB in a request


class LightCluster:
    def __init__(self, folder: Path, port: int, etcd_url: str) -> None:
        self.kubeconfig = folder / "kubeconfig"
        self.url, self.token = f"https://{LOOPBACK}:{port}", secrets.token_hex(16)
        self._authority, self._etcd_url = folder / "apiserver.crt", etcd_url
        self._pool = urllib3.PoolManager(maxsize=16, ca_certs=str(self._authority), retries=False, timeout=120)

    def call(self, method: str, path: str, body: object = None) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        try:
            response = self._pool.request(method, self.url + path, json=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise LabError(f"{method} {path}: {error}") from error
        if response.status >= 400:
            raise LabError(f"{method} {path} answered {response.status}: {response.data[:1000]!r}")
        return response.json() if response.headers.get("Content-Type") == "application/json" else response.data

    def create(self, path: str, items: Iterable[Mapping[str, Any]]) -> None:
        """Many at a time, in no fixed order. A Node keeps the status that it is created with."""
        in_parallel(lambda item: self.call("POST", path, item), items)

    def copy(self, original: Mapping[str, Any], replacements: Iterable[Mapping[str, str]]) -> None:
        """Copy a Node or a pod inside etcd, which is far quicker than the API for tens of thousands.

        Each copy has some texts replaced, one of them in its name. They must keep their length, as it is protobuf.
        """
        metadata = original["metadata"]
        folder = "minions" if original["kind"] == "Node" else f"pods/{metadata['namespace']}"
        key = f"/registry/{folder}/{metadata['name']}".encode()
        value = b64decode(self._etcd("range", {"key": b64encode(key).decode()})["kvs"][0]["value"])

        def put(texts: Mapping[str, str]) -> object:
            copied = {"key": key, "value": value}
            for old, new in {**texts, metadata["uid"]: str(uuid.uuid4())}.items():
                copied = {field: data.replace(old.encode(), new.encode()) for field, data in copied.items()}
            return {"request_put": {field: b64encode(data).decode() for field, data in copied.items()}}

        puts = map(put, replacements)
        while batch := list(islice(puts, COPIES_AT_ONCE)):
            self._etcd("txn", {"success": batch})

    def items(self, path: str) -> list[Any]:
        return list(self.call("GET", path)["items"])

    def watch(self, path: str, query: str = "") -> Iterator[tuple[str, Any]]:
        """The type and object of each event: first what is there now, then each change, until the server ends."""
        with suppress(LabError, urllib3.exceptions.HTTPError):
            listed = self.call("GET", f"{path}?{query}")
            yield from (("ADDED", item) for item in listed["items"])
            version = listed["metadata"]["resourceVersion"]
            while True:  # the server may end a watch at any time
                for event in self._events(
                    f"{path}?{query}&watch=true&allowWatchBookmarks=true&resourceVersion={version}"
                ):
                    if event["type"] == "ERROR":
                        raise RuntimeError(f"The watch of {path} failed: {event['object']}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event["type"], event["object"]

    def _events(self, target: str) -> Iterator[Any]:
        headers = {"Authorization": f"Bearer {self.token}"}
        # The server answers 429 until its cache is filled.
        retries = urllib3.Retry(total=10, connect=0, read=0, status_forcelist=[429])
        response = self._pool.request(
            "GET", self.url + target, headers=headers, preload_content=False, timeout=None, retries=retries
        )
        pending = b""
        for chunk in response.read_chunked():
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)

    def write_kubeconfig(self, path: Path, token: str | None = None) -> None:
        """The administrator's, unless another token is given."""
        cluster = {"server": self.url, "certificate-authority": str(self._authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "light", "cluster": cluster}],
            "users": [{"name": "light", "user": {"token": token or self.token}}],
            "contexts": [{"name": "light", "context": {"cluster": "light", "user": "light"}}],
            "current-context": "light",
        }
        write(path, json.dumps(config), 0o600)

    def _etcd(self, call: str, body: object) -> Any:
        response = self._pool.request("POST", f"{self._etcd_url}/v3/kv/{call}", json=body)
        if response.status >= 400:
            raise LabError(f"etcd answered {response.status} to {call}: {response.data[:1000]!r}")
        return response.json()

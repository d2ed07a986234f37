"""A registry of one image, which it builds when a node first asks for it. Nodes reach it through a socket file."""

import re
import shutil
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from threading import Lock

from lab import layout
from lab.build import pytorch

REQUEST = re.compile(r"/v2/pytorch/(?:manifests/(?:1|sha256:\w+)|blobs/(?P<blob>sha256:\w+))")
BUILDING = Lock()


class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self) -> Path | None:
        if not (asked := REQUEST.fullmatch(self.path)):
            self.send_error(404)
            return None
        with BUILDING:
            file = pytorch.build() / (asked["blob"] or "manifest")
        self.send_response(200)
        self.send_header("Content-Length", str(file.stat().st_size))
        if not asked["blob"]:
            self.send_header("Content-Type", pytorch.MANIFEST_TYPE)
            self.send_header("Docker-Content-Digest", pytorch.digest_of(file))
        self.end_headers()
        return file

    def do_GET(self) -> None:
        if file := self.do_HEAD():
            with file.open("rb") as content:
                shutil.copyfileobj(content, self.wfile)

    def address_string(self) -> str:
        return "a node"


if __name__ == "__main__":
    ThreadingUnixStreamServer(str(layout.REGISTRY_FOLDER / "socket"), Registry).serve_forever()

"""Ask a running container runtime for its config and version over CRI. Nodes need not have crictl or a gRPC library."""

from __future__ import annotations

import json
import socket
import struct
from collections.abc import Iterator

from .._base.errors import GpuError
from .._base.values import Document
from .programs import release_in

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SETTING, WINDOW = 4, 1 << 24
STATUS_REQUEST_VERBOSE = b"\x08\x01"
STATUS_INFO_FIELD = 2
RUNTIME_VERSION_FIELD = 3


def live_config(socket_path: str) -> Document:
    try:
        message = _call(socket_path, "/runtime.v1.RuntimeService/Status", STATUS_REQUEST_VERBOSE)
    except OSError as error:
        raise GpuError(f"containerd does not answer on {socket_path} ({error.strerror or error})") from error
    for number, entry in _fields(message):
        pair = dict(_fields(entry)) if number == STATUS_INFO_FIELD else {}
        if pair.get(1) == b"config":
            try:
                return dict(json.loads(pair.get(2, b"")))
            except (ValueError, TypeError) as error:
                raise GpuError(f"the answer of containerd on {socket_path} is cut short or damaged") from error
    raise GpuError(f"the containerd on {socket_path} does not serve Kubernetes: its CRI plugin is off or failed")


def live_release(socket_path: str) -> list[int]:
    try:
        message = _call(socket_path, "/runtime.v1.RuntimeService/Version", b"")
    except OSError as error:
        raise GpuError(f"the container runtime does not answer on {socket_path} ({error.strerror or error})") from error
    return release_in(dict(_fields(message)).get(RUNTIME_VERSION_FIELD, b"").decode(errors="replace"))


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _call(socket_path: str, method: str, request: bytes) -> bytes:
    """One gRPC call over HTTP/2. The response's headers are not decoded: a failed call has no data."""
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers.update({"content-type": "application/grpc", "te": "trailers"})
    block = b"".join(
        bytes([0, len(name), *name.encode(), len(value), *value.encode()]) for name, value in headers.items()
    )
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(socket_path)
        connection.sendall(
            PREFACE
            + _frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SETTING, WINDOW))
            + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW))
            + _frame(HEADERS, END_HEADERS, 1, block)
            + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request)
        )
        body, stream = b"", connection.makefile("rb")
        while len(head := stream.read(9)) == 9:
            kind, flags, payload = head[3], head[4], stream.read(int.from_bytes(head[:3], "big"))
            if kind == SETTINGS and not flags & ACK:
                connection.sendall(_frame(SETTINGS, ACK, 0, b""))
            if kind == DATA:
                body += payload
            if kind in (RESET, GO_AWAY) or (kind in (DATA, HEADERS) and flags & END_STREAM):
                break
    return body[5:]


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """The fields of a protobuf message in which all are length-delimited."""
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        length, position = _varint(message, position)
        yield tag >> 3, message[position : position + length]
        position += length


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    for offset, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position + offset + 1
    return value, len(message)

"""How a device plugin serves kubelet."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from .protobuf import field

SOCKETS = Path("/var/lib/kubelet/device-plugins")


def serve(
    resource: str,
    socket: Path,
    list_and_watch: Callable[[bytes, grpc.ServicerContext], Iterator[bytes]],
    allocate: Callable[[bytes, grpc.ServicerContext], bytes],
) -> grpc.Server:
    """It serves for as long as the result is kept."""
    handlers = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)])
    socket.unlink(missing_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    with grpc.insecure_channel(f"unix:{SOCKETS}/kubelet.sock") as kubelet:
        request = field(1, "v1beta1") + field(2, socket.name) + field(3, resource)
        kubelet.unary_unary("/v1beta1.Registration/Register")(request, timeout=30, wait_for_ready=True)
    print(f"Registered device plugin for '{resource}' with Kubelet")
    return server


def start_over_with_kubelet(servers: Mapping[Path, grpc.Server]) -> None:
    """A kubelet that restarts removes the sockets, and expects to be registered with again."""
    while all(socket.exists() for socket in servers):
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGHUP)

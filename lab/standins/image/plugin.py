"""nvidia-device-plugin: register with kubelet, and hand out devices."""

import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from . import Refused, config, granting, machine, mps, resources
from .protobuf import field, repeated

SOCKETS = Path("/var/lib/kubelet/device-plugins")


class Plugin:
    """The server for one resource."""

    def __init__(self, resource: str, devices: list[resources.Device], settings: config.Config) -> None:
        self.resource, self.devices, self.settings = resource, devices, settings
        self.socket = SOCKETS / f"nvidia-{resource.split('/')[1]}.sock"
        self.server = grpc.server(ThreadPoolExecutor(4))

    def start(self) -> None:
        handlers = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self.list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(self.allocate),
        }
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)])
        self.socket.unlink(missing_ok=True)
        self.server.add_insecure_port(f"unix:{self.socket}")
        self.server.start()
        with grpc.insecure_channel(f"unix:{SOCKETS}/kubelet.sock") as kubelet:
            request = field(1, "v1beta1") + field(2, self.socket.name) + field(3, self.resource)
            kubelet.unary_unary("/v1beta1.Registration/Register")(request, timeout=30, wait_for_ready=True)
        print(f"Registered device plugin for '{self.resource}' with Kubelet")

    def list_and_watch(self, _request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        sent = None
        while context.is_active():
            listing = b"".join(field(1, field(1, device.id) + field(2, _health(device))) for device in self.devices)
            if listing != sent:
                yield (sent := listing)
            time.sleep(0.5)

    def allocate(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        answers, cards = b"", [device.card for device in self.devices]
        for container in repeated(request):
            ids = [name.decode() for name in repeated(container)]
            if self.settings.one_only and len(ids) > 1 and "::" in ids[0]:
                context.abort(
                    grpc.StatusCode.UNKNOWN, f"maximum request size for shared resources is 1; found {len(ids)}"
                )
            answers += field(1, granting.grant(sorted({name.split("::")[0] for name in ids}), self.settings, cards))
        return answers


def _health(device: resources.Device) -> str:
    folder = device.card["folder"]
    return "Healthy" if folder.exists() and not (folder / "unhealthy").exists() else "Unhealthy"


def main(_arguments: list[str]) -> None:
    settings, hardware = config.load(), machine.read()
    if machine.has_fault("plugin-crashes"):
        raise Refused("the lab was told to crash the plugin")
    if machine.has_fault("plugin-ignores-sharing"):
        settings.shares = []
    if settings.strategy != "none" and not machine.may_monitor(hardware["gpus"]):
        raise Refused("error building MIG device map: error getting parent memory info: Insufficient Permissions")
    advertised = resources.advertised(hardware, settings)
    machine.hold(hardware["gpus"])
    while settings.method == "mps" and not mps.is_answering():
        print("error waiting for MPS daemon")
        time.sleep(1)
    if any(strategy.startswith("cdi-") for strategy in settings.list_strategies):
        granting.write_specification(hardware["gpus"])
    plugins = [Plugin(resource, devices, settings) for resource, devices in advertised.items()]
    for plugin in plugins:
        plugin.start()
    # A kubelet that restarts removes the sockets, and expects to be registered with again.
    while all(plugin.socket.exists() for plugin in plugins):
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGHUP)

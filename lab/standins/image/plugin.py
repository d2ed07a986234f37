"""nvidia-device-plugin: register with kubelet, and hand out devices."""

import time
from collections.abc import Iterator

import grpc

from . import Refused, config, granting, machine, mps, resources
from .protobuf import field, repeated
from .registration import SOCKETS, serve, start_over_with_kubelet


class Plugin:
    """The server for one resource."""

    def __init__(self, resource: str, devices: list[resources.Device], settings: config.Config) -> None:
        self.resource, self.devices, self.settings = resource, devices, settings
        self.socket = SOCKETS / f"nvidia-{resource.split('/')[1]}.sock"

    def start(self) -> grpc.Server:
        return serve(self.resource, self.socket, self.list_and_watch, self.allocate)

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
    start_over_with_kubelet({plugin.socket: plugin.start() for plugin in plugins})

"""gpu-kubelet-plugin: publish the node's devices, and prepare claims for kubelet through CDI."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from . import Refused, granting, kube, machine, slices
from .protobuf import field, repeated

API = "/apis/resource.k8s.io/v1"
ROOT = Path("/driver-root")
CDI_KIND = "k8s.gpu.nvidia.com/claim"


class Driver:
    def __init__(self, hardware: machine.Record) -> None:
        """As upstream, it reads the cards once."""
        self.node = os.environ["NODE_NAME"]
        self.published = slices.resource_slice(self.node, hardware)
        files = machine.device_files(hardware["gpus"])
        self.files = {
            device["name"]: files[device["attributes"]["uuid"]["string"]]
            for device in self.published["spec"]["devices"]
        }

    def publish(self) -> None:
        """kubelet deletes the slices when it restarts."""
        listed = kube.call("GET", f"{API}/resourceslices?fieldSelector=spec.nodeName={self.node}")
        if listed is None:
            return
        if not listed["items"]:
            kube.call("POST", f"{API}/resourceslices", self.published)
        for live in listed["items"][:1]:
            if _names(live) != _names(self.published):
                kube.call(
                    "PUT", f"{API}/resourceslices/{live['metadata']['name']}", live | {"spec": self.published["spec"]}
                )

    def prepare(self, request: bytes, _context: grpc.ServicerContext) -> bytes:
        answers = b""
        for namespace, uid, name in _claims(request):
            claim = kube.call("GET", f"{API}/namespaces/{namespace}/resourceclaims/{name}")
            results = claim["status"]["allocation"]["devices"]["results"]
            if missing := [result["device"] for result in results if result["device"] not in self.files]:
                answer = field(2, f"requested device is not allocatable: {missing[0]}")
            else:
                answer = self._grant(uid, results)
            answers += field(1, field(1, uid) + field(2, answer))
        return answers

    def unprepare(self, request: bytes, _context: grpc.ServicerContext) -> bytes:
        uids = [uid for _namespace, uid, _name in _claims(request)]
        for uid in uids:
            _specification_file(uid).unlink(missing_ok=True)
        return b"".join(field(1, field(1, uid) + field(2, b"")) for uid in uids)

    def _grant(self, uid: str, results: list[machine.Record]) -> bytes:
        files = {f"{uid}-{result['device']}": self.files[result["device"]] for result in results}
        _specification_file(uid).write_text(json.dumps(granting.specification(CDI_KIND, files)))
        answer = b""
        for result in results:
            device = field(1, result["request"]) + field(2, self.node) + field(3, result["device"])
            answer += field(1, device + field(4, f"{CDI_KIND}={uid}-{result['device']}"))
        return answer


def main(arguments: list[str]) -> None:
    if arguments == ["prestart"]:
        _wait_for_driver()
        return
    hardware = machine.read(ROOT)
    if not hardware["gpus"]:
        raise Refused("no GPU was found")
    machine.hold(hardware["gpus"], ROOT)
    driver = Driver(hardware)
    endpoint = Path(os.environ["KUBELET_PLUGINS_DIRECTORY_PATH"], slices.DRIVER, "dra.sock")
    endpoint.parent.mkdir(exist_ok=True)
    calls = {"NodePrepareResources": driver.prepare, "NodeUnprepareResources": driver.unprepare}
    info = field(1, "DRAPlugin") + field(2, slices.DRIVER) + field(3, str(endpoint)) + field(4, "v1.DRAPlugin")
    greetings = {"GetInfo": lambda *_: info, "NotifyRegistrationStatus": lambda *_: b""}
    registration = Path(os.environ["KUBELET_REGISTRAR_DIRECTORY_PATH"], f"{slices.DRIVER}-reg.sock")
    servers = [
        _serve(endpoint, "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin", calls),
        _serve(registration, "pluginregistration.Registration", greetings),
    ]
    while servers:
        driver.publish()
        time.sleep(2)


def _wait_for_driver() -> None:
    """As upstream, a link will not do, and Debian's own packages make one."""
    smi = ROOT / "usr/bin/nvidia-smi"
    while smi.is_symlink() or not smi.is_file() or not (ROOT / "var/lib/gpu-sim/driver_version").exists():
        print("Check failed. Has the NVIDIA GPU driver been set up?")
        time.sleep(2)


def _serve(socket: Path, service: str, calls: machine.Record) -> grpc.Server:
    server = grpc.server(ThreadPoolExecutor(2))
    handlers = {name: grpc.unary_unary_rpc_method_handler(call) for name, call in calls.items()}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    socket.unlink(missing_ok=True)
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


def _claims(request: bytes) -> list[list[str]]:
    """The namespace, uid and name of each."""
    return [[text.decode() for text in repeated(claim)] for claim in repeated(request)]


def _names(resource_slice: machine.Record) -> list[tuple[str, str]]:
    devices = resource_slice["spec"].get("devices") or ()
    return [(device["name"], device["attributes"]["driverVersion"]["version"]) for device in devices]


def _specification_file(uid: str) -> Path:
    return Path(f"/var/run/cdi/k8s.gpu.nvidia.com-claim_{uid}.json")

"""The container runtimes that kubelet may use. To add one, write its class and list it in RUNTIMES."""

from __future__ import annotations

import glob
import http.client
import json
import re
import socket
import tempfile
from pathlib import Path

from .._base.errors import GpuError
from .._base.files import read_file, replace_file
from .._base.record import Handlers, RuntimeFacts
from .._base.stored import HEADER
from .._base.system_facts import read_text
from .._base.values import Document, merged
from . import containerd_files
from .containerd_files import Surroundings
from .cri import live_config, live_release
from .programs import find_program, output_of, release_in, systemctl
from .toml_text import config_version, handler_settings, handlers_in, setting

HANDLER = "nvidia"  # also the RuntimeClass's name, whatever the handler's
BINARY = "/usr/bin/nvidia-container-runtime"
RUNC = "io.containerd.runc.v2"
KUBELET_ROOT = "/var/lib/kubelet"
KUBEADM_KUBECONFIG = "/etc/kubernetes/admin.conf"


class Runtime:
    """The class holds the usual places. Detection sets on an instance what differs on a node."""

    name: str
    units: tuple[str, ...]  # after detection, the one that runs
    socket: str
    config: str  # the file that it keeps; others it writes anew at each start
    handler = HANDLER
    kubelet_root = KUBELET_ROOT
    endpoint_word = ""  # kubelet's endpoint has this word in it
    restart = "restart"  # systemctl's verb that puts a new config into service
    can_turn_cdi_on = True
    has_containerd_toml = False  # that is edited on the controller, and not by with_handler and without_handler

    def facts(self, live: Handlers | None = None, configured: Handlers | None = None) -> RuntimeFacts:
        return {
            "name": self.name,
            "handler": self.handler,
            "units": list(self.units),
            "socket": self.socket,
            "config": self.config,
            "kubelet_root": self.kubelet_root,
            "live": live,
            "configured": configured,
            "message": "",
        }

    def is_there(self) -> bool:
        """On a host where no kubelet says which runtime it uses."""
        return Path(self.socket).exists()

    def live(self) -> Handlers:
        """What it runs with now. Most runtimes are containerd underneath."""
        return {**_handlers_of_cri(live_config(self.socket)), "release": live_release(self.socket)}

    def configured(self) -> Handlers:
        """What it would have after a restart. `cdi` is False only where the config turns it off."""
        return handlers_in(read_text(self.config))

    def configured_with(self, path: str, text: str | None) -> Handlers:
        """What it would have with this text in one of its files, which can be tried only in its place."""
        previous = read_file(path)
        replace_file(path, text)
        try:
            return self.configured()
        finally:
            replace_file(path, previous)

    def file_to_edit(self) -> str:
        return self.config

    def surroundings_of(self, path: str) -> Surroundings:
        return containerd_files.alone()

    def with_handler(self, text: str | None, live: Handlers | None, default: bool) -> str | None:
        raise NotImplementedError

    def without_handler(self, text: str, original: str | None) -> str | None:
        """For a file that was edited after the handler went in. A file of the collection's own simply goes."""
        return original

    def text_that_restores(self, original: str | None) -> str | None:
        """What the runtime must load in order to run as it did with the original."""
        return original

    def _get(self, path: str) -> str:
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            try:
                connection.sock.settimeout(10)
                connection.sock.connect(self.socket)
                connection.request("GET", path)
                return connection.getresponse().read().decode(errors="replace")
            except (OSError, http.client.HTTPException) as error:
                raise GpuError(f"{self.name} does not answer on {self.socket} ({error})") from error


class Containerd(Runtime):
    name = "containerd"
    units = ("containerd",)
    socket = "/run/containerd/containerd.sock"
    config = "/etc/containerd/config.toml"
    has_containerd_toml = True

    def is_there(self) -> bool:
        return bool(find_program("containerd"))

    def live(self) -> Handlers:
        config = live_config(self.socket)
        drivers = {
            name: _driver_name(_uses_systemd(runtime))
            for name, runtime in _runtimes_of_cri(config).items()
            if runtime.get("runtimeType") == RUNC
        }
        return {**_handlers_of_cri(config), "release": live_release(self.socket), "cgroup_drivers": drivers}

    def configured(self) -> Handlers:
        return self._handlers_of(self.config)

    def configured_with(self, path: str, text: str | None) -> Handlers:
        if path != self.config:
            return super().configured_with(path, text)
        # Beside the real file, since imports are relative to it.
        Path(path).parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=Path(path).parent, prefix=".gpufleet-") as draft:
            draft.write((text or "").encode())
            draft.flush()
            return self._handlers_of(draft.name)

    def file_to_edit(self) -> str:
        return containerd_files.file_with_cri_settings(self.config)

    def surroundings_of(self, path: str) -> Surroundings:
        return containerd_files.surroundings_of(path, self.config)

    @staticmethod
    def _handlers_of(main: str) -> Handlers:
        text = containerd_files.merged_config(main)
        found = handlers_in(text)
        tables = {name: handler_settings(text, name) for name in found["handlers"]}
        found["cgroup_drivers"] = {
            name: _driver_name(setting(table, "SystemdCgroup") == "true")
            for name, table in tables.items()
            if (setting(table, "runtime_type") or RUNC) == RUNC
        }
        return found


class CriO(Runtime):
    name = "CRI-O"
    units = ("crio",)
    socket = "/run/crio/crio.sock"
    config = "/etc/crio/crio.conf.d/99-gpufleet-nvidia.conf"
    endpoint_word = "crio"

    def live(self) -> Handlers:
        text = self._get("/config")
        found = handlers_in(text)
        default = handler_settings(text, found["default"] or "")
        return {
            **found,
            "cdi": True,
            "release": release_in(output_of("crio", "--version")) if find_program("crio") else [],
            "runtime_path": setting(default, "runtime_path"),
            "monitor_path": setting(default, "monitor_path"),
        }

    def configured(self) -> Handlers:
        files = ["/etc/crio/crio.conf", *sorted(glob.glob(f"{Path(self.config).parent}/*"))]
        return handlers_in("\n".join(map(read_text, files)))

    def with_handler(self, text: str | None, live: Handlers | None, default: bool) -> str:
        chosen = f'[crio.runtime]\ndefault_runtime = "{HANDLER}"\n\n' if default else ""
        handler = f'[crio.runtime.runtimes.{HANDLER}]\nruntime_path = "{BINARY}"\nruntime_type = "oci"\n'
        # CRI-O's packages keep conmon off the path, and it does not start with a handler that cannot find it.
        if live and live.get("monitor_path"):
            handler += f"monitor_path = {json.dumps(live['monitor_path'])}\n"
        return HEADER + chosen + handler


class Docker(Runtime):
    name = "Docker"
    units = ("docker",)
    socket = "/run/docker.sock"
    config = "/etc/docker/daemon.json"
    endpoint_word = "docker"
    restart = "reload"  # a restart would stop its containers

    def is_there(self) -> bool:
        """Docker brings a containerd of its own, which may be the one that Kubernetes uses."""
        if not super().is_there():
            return False
        try:
            live_config(Containerd.socket)
        except GpuError:
            return True
        return Path("/run/cri-dockerd.sock").exists()

    def live(self) -> Handlers:
        try:
            info = json.loads(self._get("/info"))
            return {"handlers": sorted(info["Runtimes"]), "default": info["DefaultRuntime"], "cdi": None}
        except (ValueError, LookupError, TypeError) as error:  # as while it starts or stops
            raise GpuError(f"{self.name} lists no runtimes on {self.socket}") from error

    def configured(self) -> Handlers:
        config = self._parse(read_text(self.config))
        return {"handlers": sorted(config.get("runtimes", ())), "default": config.get("default-runtime"), "cdi": None}

    def with_handler(self, text: str | None, live: Handlers | None, default: bool) -> str:
        config = merged({"runtimes": {HANDLER: {"path": BINARY}}}, self._parse(text))
        if default:
            config["default-runtime"] = HANDLER
        return json.dumps(config, indent=2) + "\n"

    def without_handler(self, text: str, original: str | None) -> str:
        config, before = dict(self._parse(text)), self._parse(original)
        if HANDLER not in before.get("runtimes", ()):
            config.get("runtimes", {}).pop(HANDLER, None)
        if config.get("default-runtime") == HANDLER:
            config["default-runtime"] = before.get("default-runtime", "runc")
        return json.dumps(config, indent=2) + "\n"

    def text_that_restores(self, original: str | None) -> str:
        """A reload keeps whatever the file does not mention."""
        return json.dumps({"runtimes": {}, "default-runtime": "runc", **self._parse(original)})

    def _parse(self, text: str | None) -> Document:
        try:
            config = json.loads((text or "").removeprefix("\ufeff").strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise GpuError(f"{self.config} is not a JSON object: {error}") from error
        if not isinstance(config, dict) or not isinstance(config.get("runtimes") or {}, dict):
            raise GpuError(f"{self.config} is not a JSON object, or its runtimes are not one.")
        return {key: value for key, value in config.items() if key != "runtimes" or isinstance(value, dict)}


class Distribution(Runtime):
    """A Kubernetes that starts a containerd of its own."""

    kubelet_units: tuple[str, ...]
    server_unit = ""  # a restart of this one restarts an API server too
    kubeconfig: str  # on a control plane
    member_folder: str  # a host that has joined one of its clusters has this, even while it is stopped

    def settle(self) -> bool:
        """Whether this node runs it. With a runtime from outside, a distribution has no socket of its own."""
        if not self.is_there():
            return False
        self.units = tuple(unit for unit in self.units if systemctl("is-active", unit))[:1]
        return bool(self.units)


class Rancher(Distribution):
    """k3s and RKE2 look for NVIDIA's runtime when they start, so a file is needed only to make it the default."""

    socket = "/run/k3s/containerd/containerd.sock"
    can_turn_cdi_on = False

    def configured(self) -> Handlers:
        for template in Path(self.member_folder, "etc/containerd").glob("config*.toml.tmpl"):
            if not re.search(r'template "base"|ExtraRuntimes|nvidia', read_text(template)):
                raise GpuError(f"{template} leaves out the runtimes that {self.name} finds. Have it extend `base`")
        folder = Path(self.config).parent
        settings = "\n".join(map(read_text, [folder.with_suffix(""), *sorted(folder.glob("*.y*ml"))]))
        defaults = re.findall(r"""(?m)^default-runtime: *["']?([\w-]+)""", settings)
        handlers = [HANDLER] if find_program("nvidia-container-runtime") else []
        return {"handlers": handlers, "default": defaults[-1] if defaults else None, "cdi": True}

    def with_handler(self, text: str | None, live: Handlers | None, default: bool) -> str | None:
        return f"{HEADER}default-runtime: {HANDLER}\n" if default else text


class K3s(Rancher):
    name = "k3s"
    units = kubelet_units = ("k3s", "k3s-agent")
    server_unit = "k3s"
    config = "/etc/rancher/k3s/config.yaml.d/50-gpufleet.yaml"
    kubeconfig = "/etc/rancher/k3s/k3s.yaml"
    member_folder = "/var/lib/rancher/k3s/agent"


class Rke2(Rancher):
    name = "RKE2"
    units = kubelet_units = ("rke2-server", "rke2-agent")
    server_unit = "rke2-server"
    config = "/etc/rancher/rke2/config.yaml.d/50-gpufleet.yaml"
    kubeconfig = "/etc/rancher/rke2/rke2.yaml"
    member_folder = "/var/lib/rancher/rke2/agent"


class MicroK8s(Distribution):
    name = "MicroK8s"
    units = ("snap.microk8s.daemon-containerd",)
    kubelet_units = ("snap.microk8s.daemon-kubelite",)
    socket = "/var/snap/microk8s/common/run/containerd.sock"
    config = "/var/snap/microk8s/current/args/containerd-template.toml"
    handler = "nvidia-container-runtime"
    kubelet_root = "/var/snap/microk8s/common/var/lib/kubelet"
    kubeconfig = "/var/snap/microk8s/current/credentials/client.config"
    member_folder = "/var/snap/microk8s/current/credentials"
    has_containerd_toml = True


class K0s(Distribution):
    name = "k0s"
    kubelet_units = ("k0sworker", "k0scontroller")
    units: tuple[str, ...] = kubelet_units
    server_unit = "k0scontroller"
    socket = "/run/k0s/containerd.sock"
    config = "/etc/k0s/containerd.d/gpufleet-nvidia.toml"
    main_config = "/etc/k0s/containerd.toml"
    kubelet_root = "/var/lib/k0s/kubelet"
    kubeconfig = "/var/lib/k0s/pki/admin.conf"
    member_folder = "/var/lib/k0s/pki"
    has_containerd_toml = True
    FIRST_WITH_VERSION_3 = (1, 36)  # it does not start beside a drop-in of version 2

    def settle(self) -> bool:
        if super().settle():
            if "k0s_managed=true" not in read_text(self.main_config):  # then k0s reads no drop-in
                self.config = self.main_config
            return True
        if self._has_outdated_drop_in():  # it may be this file that keeps k0s from starting
            self.units = tuple(unit for unit in self.kubelet_units if systemctl("is-enabled", unit))[:1]
            return bool(self.units)
        return False

    def live(self) -> Handlers:
        try:
            return super().live()
        except GpuError as error:
            if not self._has_outdated_drop_in():
                raise
            raise GpuError(
                f"k0s does not run, and from 1.36 on it does not start beside {self.config}, which is for an older "
                "k0s. Delete that file, start k0s, and run site.yml"
            ) from error

    def configured(self) -> Handlers:
        if self.config == self.main_config:
            return super().configured()
        if self._has_outdated_drop_in():
            return handlers_in("")
        return handlers_in("\n".join(map(read_text, sorted(Path(self.config).parent.glob("*.toml")))))

    def surroundings_of(self, path: str) -> Surroundings:
        return containerd_files.alone(None if path == self.main_config else self._drop_in_version())

    def _drop_in_version(self) -> int:
        """The program may be newer than the config, which it writes when it starts."""
        if find_program("k0s") and tuple(release_in(output_of("k0s", "version"))) >= self.FIRST_WITH_VERSION_3:
            return 3
        return config_version(read_text(self.main_config)) or 2

    def _has_outdated_drop_in(self) -> bool:
        version = config_version(read_text(self.config)) if self.config != self.main_config else None
        return version is not None and version < self._drop_in_version()


# Detection tries them in this order. The MIG boot unit names the distributions' units in this order too.
RUNTIMES: tuple[type[Runtime], ...] = (K3s, Rke2, MicroK8s, K0s, CriO, Docker, Containerd)

DISTRIBUTIONS = tuple(kind for kind in RUNTIMES if issubclass(kind, Distribution))
KUBELET_UNITS = ("kubelet", *(unit for kind in DISTRIBUTIONS for unit in kind.kubelet_units))
CONTROL_PLANE_UNITS = tuple(kind.server_unit for kind in DISTRIBUTIONS if kind.server_unit)
KUBECONFIGS = (*(kind.kubeconfig for kind in DISTRIBUTIONS), KUBEADM_KUBECONFIG)
CONTAINERD = Containerd()


def runtime_named(name: str | None) -> Runtime:
    return next(kind() for kind in RUNTIMES if kind.name == name)


def _handlers_of_cri(config: Document) -> Handlers:
    runtimes = _runtimes_of_cri(config)
    return {
        "handlers": sorted(runtimes),
        "default": (config.get("containerd") or {}).get("defaultRuntimeName"),
        "cdi": config.get("enableCDI"),
        "systemd_cgroup": _uses_systemd(runtimes.get("runc", {})),
    }


def _runtimes_of_cri(config: Document) -> Document:
    return (config.get("containerd") or {}).get("runtimes") or {}


def _uses_systemd(runtime: Document) -> bool:
    """containerd reads an option in any letter case; of two spellings, the later in ASCII wins."""
    options = runtime.get("options") or {}
    return bool(options.get(max((key for key in options if key.lower() == "systemdcgroup"), default="")))


def _driver_name(is_systemd: bool) -> str:
    return "systemd" if is_systemd else "cgroupfs"

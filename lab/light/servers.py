"""Starting Kubernetes's real servers as loopback processes."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lab import layout
from lab.light.cluster import LOOPBACK, LightCluster
from lab.process import LabError, wait_until, write

CONTROLLERS = (
    "daemonset",
    "deployment",
    "disruption",
    "garbage-collector",
    "job",
    "namespace",
    "node-lifecycle",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
)


@contextmanager
def light_cluster(scheduler: bool = True, controllers: bool = False) -> Iterator[LightCluster]:
    """Without `controllers`, the objects that a test writes stay exactly as it wrote them."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-light-") as temporary, ExitStack() as stack:
        folder = Path(temporary)
        client_port, peer_port, api_port = _free_ports(3)
        etcd_url = f"http://{LOOPBACK}:{client_port}"
        cluster = LightCluster(folder, api_port, etcd_url)
        cluster.write_kubeconfig(cluster.kubeconfig)
        servers = {
            "etcd": _etcd_options(folder, etcd_url, f"http://{LOOPBACK}:{peer_port}"),
            "kube-apiserver": _api_server_options(folder, etcd_url, api_port, cluster.token),
        }
        processes = {name: stack.enter_context(_running(name, options, folder)) for name, options in servers.items()}

        def is_ready() -> object:
            for program, process in processes.items():
                if process.poll() is not None:
                    raise ChildProcessError(f"{program} exited:\n{(folder / f'{program}.log').read_text()[-3000:]}")
            return cluster.call("GET", "/readyz") and cluster.call("GET", "/api/v1/namespaces/default")

        wait_until(is_ready, "the light tier's API server")
        if scheduler:
            stack.enter_context(_running("kube-scheduler", _scheduler_options(cluster.kubeconfig), folder))
        if controllers:
            options = _controller_options(cluster.kubeconfig)
            processes["kube-controller-manager"] = stack.enter_context(
                _running("kube-controller-manager", options, folder)
            )
            account = "/api/v1/namespaces/default/serviceaccounts/default"
            wait_until(lambda: is_ready() and cluster.call("GET", account), "the light tier's controllers")
        yield cluster


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _port in range(count)]


@contextmanager
def _running(program: str, options: Mapping[str, object], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    if not (path := layout.CONDA / "bin" / program).exists():
        raise LabError(f"{path} is missing. Run: make setup")
    # With setpriv the server also ends when this process is killed.
    command = ["setpriv", "--pdeathsig=KILL", str(path), *(f"--{key}={value}" for key, value in options.items())]
    with (
        (folder / f"{program}.log").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _etcd_options(folder: Path, client_url: str, peer_url: str) -> dict[str, object]:
    return {
        "data-dir": folder / "etcd",
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url,
        "unsafe-no-fsync": "true",
    }


def _api_server_options(folder: Path, etcd_url: str, port: int, token: str) -> dict[str, object]:
    key = ec.generate_private_key(ec.SECP256R1())
    write(
        folder / "accounts.key",
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode(),
    )
    write(folder / "tokens.csv", f"{token},admin,admin,system:masters\n")
    return {
        "etcd-servers": etcd_url,
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "allow-privileged": "true",  # as kubeadm sets it, and the chart needs
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": folder / "accounts.key",
        "service-account-signing-key-file": folder / "accounts.key",
        "service-cluster-ip-range": "10.96.0.0/24",
        # Both wait for a controller, and a test may run none.
        "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
    }


def _scheduler_options(kubeconfig: Path) -> dict[str, object]:
    return {"kubeconfig": kubeconfig, "leader-elect": "false", "secure-port": 0, "kube-api-qps": 1000}


def _controller_options(kubeconfig: Path) -> dict[str, object]:
    return {
        **_scheduler_options(kubeconfig),
        "kube-api-burst": 1000,
        "controllers": ",".join(f"{name}-controller" for name in CONTROLLERS),
        # No kubelet sends heartbeats, so a Node is as Ready as its status says.
        "node-monitor-grace-period": "24h",
        "node-startup-grace-period": "24h",
    }

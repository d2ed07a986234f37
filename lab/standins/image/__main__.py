"""Run the stand-in that the command's name asks for."""

import importlib
import os
import signal
import sys

from . import Refused

PROGRAMS = {
    "nvidia-device-plugin": ("plugin", "main"),
    "gpu-feature-discovery": ("gfd", "main"),
    "config-manager": ("config_manager", "main"),
    "mps-control-daemon": ("mps", "main"),
    "nfd-master": ("nfd", "master"),
    "nfd-worker": ("nfd", "worker"),
    "nfd-gc": ("nfd", "collector"),
    "dcgm-exporter": ("exporter", "main"),
    "gpu-kubelet-plugin": ("dra", "main"),
    "gpu-operator": ("gpu_operator", "label_nodes"),
    "nvidia-validator": ("gpu_operator", "validate"),
    "nvidia-mig-manager": ("mig_manager", "main"),
    "k8s-rdma-shared-dp": ("rdma", "main"),
    "gpu-job": ("job", "main"),
}


def start_over(*_: object) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    os.execvp(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, start_over)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    module, function = PROGRAMS[os.path.basename(sys.argv[1])]
    try:
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(sys.argv[2:])
    except Refused as error:
        print(f"error: {error}", file=sys.stderr)
        os._exit(1)

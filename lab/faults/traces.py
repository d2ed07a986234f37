"""The traces that faults of a node's first card leave: in the simulated NVML, and in the kernel's log."""

from shlex import quote

from lab.faults.fault import SIM, Fault
from lab.hardware import bus_id

FIRST_CARD = bus_id(0)
KERNEL_LOG = "/run/lab/kernel.log"  # what the stand-in dmesg prints


def attribute(name: str, value: object = 1) -> Fault:
    return Fault(f"echo {value} > {SIM}/gpu0/{name}", f"rm -f {SIM}/gpu0/{name}")


def line_in(file: str, line: str) -> Fault:
    return Fault(
        f"echo {quote(line)} >> {file}",
        f"touch {file} && {{ grep -vxF {quote(line)} {file} > {file}.mended; mv {file}.mended {file}; }}",
    )


def logged(message: str) -> Fault:
    return line_in(KERNEL_LOG, f"[ 4242.000000] NVRM: {message}")


def xid(code: int, detail: str) -> Fault:
    return logged(f"Xid (PCI:{FIRST_CARD.removesuffix('.0')}): {code}, pid=4242, name=python, {detail}")


def together(*parts: Fault) -> Fault:
    return Fault(" && ".join(part.cause for part in parts), " && ".join(part.undo for part in reversed(parts)))

"""A running guest. Its network has no way out: it reaches the lab's mirror, and is reached, on loopback only."""

import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from lab.build import build_all, install_on_host
from lab.build.web import publish
from lab.fleet import Node
from lab.gateway import Mirror
from lab.guest import image
from lab.process import LabError, run, step, wait_until, write

NODE = Node("guest", 0, 0, control_plane=True, cards=["tesla-t4"], bare=True, kernel_update=True)
FIRMWARE = Path("/usr/share/OVMF")
ON_HOST = {"qemu-system-x86_64": "qemu-system-x86", "qemu-img": "qemu-utils", "socat": "socat", "mke2fs": "e2fsprogs"}
QEMU = ("qemu-system-x86_64", "-machine", "q35,smm=on", "-display", "none", "-vga", "none")
BOOT_SECONDS = 900
SLOWER = 3
DOWN, ENTER = "\x1b[B", "\r"


class QuietMirror(Mirror):
    def log_message(self, *_arguments: object, **_keywords: object) -> None:
        pass


@dataclass(frozen=True)
class Guest:
    folder: Path
    ssh_key: Path
    ssh_port: int
    api_port: int
    web_port: int

    def run(self, command: str, stdin: str = "") -> str:
        options = [f"-oUserKnownHostsFile={self.folder}/known_hosts", "-oBatchMode=yes", "-oConnectTimeout=30"]
        login = ["ssh", "-F", "/dev/null", "-i", str(self.ssh_key), "-p", str(self.ssh_port), *options]
        return run(*login, "root@127.0.0.1", command, stdin=stdin).strip()

    def boot_id(self) -> str:
        return self.run("cat /proc/sys/kernel/random/boot_id")

    def wait_for_boot(self, after: str = "") -> None:
        is_up = "systemctl is-active --quiet multi-user.target && cat /proc/sys/kernel/random/boot_id"
        try:
            wait_until(lambda: self.run(is_up) != after, "the guest to boot", BOOT_SECONDS)
        except LabError as error:
            raise LabError(f"{error}\nIts console:\n{self.console()[-2000:]}") from error

    def console(self) -> str:
        return (self.folder / "console.log").read_text(errors="replace")

    def reboot_and_enrol(self, password: str) -> None:
        """Do at the console what the collection asks of an administrator."""
        dialogue = {
            "Press any key to perform MOK management": [" "],
            "Enroll MOK": [DOWN, ENTER],
            "View key 0": [DOWN, ENTER],
            "Enroll the key(s)?": [DOWN, ENTER],
            "Password:": [*password, ENTER],
            "Reboot": [ENTER],
        }
        boot, seen = self.boot_id(), len(self.console())
        self.run("systemctl --no-block reboot")
        for prompt, keys in dialogue.items():
            seen = self._wait_for(prompt, seen)
            self._type(keys)
        self.wait_for_boot(after=boot)

    def _wait_for(self, prompt: str, start: int) -> int:
        wait_until(lambda: prompt in self.console()[start:], f"{prompt!r} on the guest's console", BOOT_SECONDS)
        return self.console().index(prompt, start)

    def _type(self, keys: list[str]) -> None:
        with (self.folder / "keyboard").open("wb", buffering=0) as keyboard:
            for key in keys:
                time.sleep(0.5)  # the firmware polls its port, and drops what comes faster
                keyboard.write(key.encode())


@contextmanager
def started(folder: Path) -> Iterator[Guest]:
    """A new guest, with Secure Boot on and only Microsoft's keys."""
    install_on_host(ON_HOST | ({} if FIRMWARE.exists() else {str(FIRMWARE): "ovmf"}))
    with_images = replace(NODE, name="with-images", bare=False)
    built, keys, accelerator = build_all([NODE, with_images]), image.ssh_keys(), _accelerator()
    disk = image.build(NODE, built, built.image_stores[with_images.name], keys)
    publish(built.web, (), folder / "web")
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", disk / "root.img", folder / "disk.qcow2")
    shutil.copy(FIRMWARE / "OVMF_VARS_4M.ms.fd", folder / "variables.fd")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietMirror, directory=folder / "web")) as web:
        Thread(target=web.serve_forever, daemon=True).start()
        guest = Guest(folder, keys / "root", _free_port(), _free_port(), web.server_port)
        write(folder / "known_hosts", f"[127.0.0.1]:{guest.ssh_port} {(keys / 'host.pub').read_text()}")
        os.mkfifo(folder / "keyboard")
        with (
            (folder / "keyboard").open("r+b", buffering=0) as keyboard,
            (folder / "console.log").open("wb") as console,
            subprocess.Popen(_command(guest, disk, accelerator), stdin=keyboard, stdout=console) as qemu,
        ):
            try:
                with step("booting the guest"):
                    guest.wait_for_boot()
                    if "kvm" not in accelerator:
                        guest.run(f"echo 'GRUB_CMDLINE_LINUX_DEFAULT=\"{_slow_clock()}\"' >> /etc/default/grub")
                    guest.run("update-grub")
                yield guest
            finally:
                qemu.kill()
                web.shutdown()


def _command(guest: Guest, disk: Path, accelerator: list[str]) -> list[str]:
    folder = guest.folder
    network = (
        f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{guest.ssh_port}-:22,"
        f"hostfwd=tcp:127.0.0.1:{guest.api_port}-:{guest.api_port},"
        f"guestfwd=tcp:10.0.2.100:80-cmd:socat - TCP:127.0.0.1:{guest.web_port}"
    )
    return [
        *(*QEMU, *accelerator, "-smp", "2", "-m", "6G", "-monitor", "none", "-serial", "stdio", "-nic", network),
        *("-global", "driver=cfi.pflash01,property=secure,value=on", "-device", "virtio-rng-pci"),
        *("-drive", f"if=pflash,format=raw,readonly=on,file={FIRMWARE}/OVMF_CODE_4M.ms.fd"),
        *("-drive", f"if=pflash,format=raw,file={folder}/variables.fd"),
        *("-drive", f"if=virtio,cache=unsafe,file={folder}/disk.qcow2"),
        *("-drive", f"if=virtio,format=raw,readonly=on,file=fat:{disk}/efi"),
    ]


def _accelerator() -> list[str]:
    """Secure Boot needs System Management Mode, which the KVM inside some virtual machines lacks."""
    kvm = ["-accel", "kvm", "-cpu", "host"]
    try:
        run(*QEMU, *kvm, "-nic", "none", "-S", "-monitor", "stdio", stdin="quit\n")
    except LabError:
        return ["-accel", "tcg,tb-size=1024", "-cpu", "Westmere"]
    return kvm


def _slow_clock() -> str:
    """Kernel options that overstate the processor's speed, so that Kubernetes's timers leave it time to work."""
    megahertz = re.findall(r"cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text()) or ["2500"]
    return f"tsc_early_khz={int(megahertz[0]) * 1000 * SLOWER} tsc=reliable clocksource=tsc pmtmr=0 nohpet"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])

"""Which keys the firmware trusts, and which one DKMS signs with."""

from __future__ import annotations

import hashlib
import re
import struct
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._base.record import SecureBoot
from .._base.system_facts import read_os_release, read_text

EFI = "sys/firmware/efi"
X509 = uuid.UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072").bytes_le
LIST_HEADER, OWNER_BYTES, ATTRIBUTE_BYTES = struct.Struct("<16sIII"), 16, 4
DER_VERSION_3 = bytes.fromhex("a003020102")  # a certificate's serial number follows it


class KeyFiles(NamedTuple):
    key: str
    certificate: str


DKMS_KEY = KeyFiles("/var/lib/dkms/mok.key", "/var/lib/dkms/mok.pub")
UBUNTU_KEY = KeyFiles("/var/lib/shim-signed/mok/MOK.priv", "/var/lib/shim-signed/mok/MOK.der")


class Firmware:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root

    def state(self) -> SecureBoot:
        """off, on, or `enrolled` where it is on and trusts the key that DKMS signs with."""
        if self._variable("SecureBoot") != b"\1" or self._variable("MokSBStateRT") == b"\1":
            return "off"
        return "enrolled" if self.signing_certificate() in self.enrolled() else "on"

    def enrolled(self) -> list[bytes]:
        """The certificates of the machine's owner, and the firmware's own."""
        return [*_certificates(self._variable("MokListRT")), *_certificates(self._variable("db"))]

    def staged(self) -> list[bytes]:
        """Those that the next boot offers to enrol."""
        return list(_certificates(self._variable("MokNew")))

    def trusts(self, serial: str) -> bool:
        """By modinfo's sig_key. The signer's name would not do: DKMS gives one name to every key that it makes."""
        if not re.fullmatch(r"[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2})*", serial):
            return False
        return int(serial.replace(":", ""), 16) in map(_serial_of, self.enrolled())

    def signing_files(self) -> KeyFiles:
        configs = [self.root / "etc/dkms/framework.conf", *sorted(self.root.glob("etc/dkms/framework.conf.d/*.conf"))]
        text = "\n".join(map(read_text, configs))
        named = dict(re.findall(r"""(?m)^\s*mok_(signing_key|certificate)=["']?([^"'\s]+)""", text))
        if "signing_key" not in named and read_os_release(self.root).get("ID") == "ubuntu":
            return UBUNTU_KEY
        return KeyFiles(named.get("signing_key", DKMS_KEY.key), named.get("certificate", DKMS_KEY.certificate))

    def signing_certificate(self) -> bytes | None:
        """None if either half is gone, since DKMS then makes a new pair."""
        key, certificate = self.signing_files()
        has_key = key.startswith("pkcs11:") or _read_bytes(self.root / key.lstrip("/"))
        return (_read_bytes(self.root / certificate.lstrip("/")) or None) if has_key else None

    def _variable(self, name: str) -> bytes:
        """shim's own copy is whole, where the firmware may cut a long list."""
        copy = _read_bytes(self.root / EFI / "mok-variables" / name)
        paths = self.root.glob(f"{EFI}/efivars/{name}-*")
        return copy or b"".join(_read_bytes(path)[ATTRIBUTE_BYTES:] for path in paths)


def digest_of(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def _certificates(lists: bytes) -> Iterator[bytes]:
    """From a run of EFI_SIGNATURE_LISTs."""
    while len(lists) >= LIST_HEADER.size:
        kind, size, header_size, entry_size = LIST_HEADER.unpack_from(lists)
        if size < LIST_HEADER.size or entry_size <= OWNER_BYTES:
            return
        if kind == X509:
            for start in range(LIST_HEADER.size + header_size, min(size, len(lists)), entry_size):
                yield lists[start + OWNER_BYTES : start + entry_size]
        lists = lists[size:]


def _serial_of(certificate: bytes) -> int:
    """After two SEQUENCE headers of four bytes each, and the version if there is one."""
    integer = certificate[8:].removeprefix(DER_VERSION_3).ljust(2)
    return int.from_bytes(integer[2 : 2 + integer[1]], "big")


def _read_bytes(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""

"""Giving DKMS the site's signing key, or asking the firmware to enrol a key at the next boot."""

from __future__ import annotations

import secrets
import ssl
import tempfile
from pathlib import Path

from .._base.files import read_file, replace_file
from .._base.stored import DKMS_SIGNING, HEADER, RECORDS
from .manager import PackageManager, Request
from .secure_boot import Firmware, KeyFiles

SITE_KEY = KeyFiles("/etc/dkms/gpufleet-signing.key", "/etc/dkms/gpufleet-signing.der")
PASSWORD = f"{RECORDS}/enrolment-password"
TOOLS = ("mokutil", "openssl")
# The second use tells Ubuntu's kernel and shim that the key signs modules, and nothing that boots.
NEW_KEY = (
    *("openssl", "req", "-new", "-x509", "-nodes", "-newkey", "rsa:2048", "-days", "36500", "-outform", "DER"),
    *("-subj", "/CN=DKMS module signing key", "-addext", "extendedKeyUsage=codeSigning,1.3.6.1.4.1.2312.16.1.2"),
)


def install_key(key: str, certificate: str) -> None:
    """Both are PEM. DKMS's own pair stays where it is."""
    replace_file(SITE_KEY.key, key, mode=0o600)
    Path(SITE_KEY.certificate).write_bytes(ssl.PEM_cert_to_DER_cert(certificate))
    replace_file(DKMS_SIGNING, f"{HEADER}mok_signing_key={SITE_KEY.key}\nmok_certificate={SITE_KEY.certificate}\n")
    replace_file(PASSWORD, None)


def stage(manager: PackageManager, certificate: str | None) -> bool:
    """That certificate, or else DKMS's own. Return whether it was not staged yet."""
    firmware = Firmware()
    wanted = ssl.PEM_cert_to_DER_cert(certificate) if certificate else firmware.signing_certificate()
    if wanted in firmware.staged() and read_file(PASSWORD):
        return False
    if missing := [name for name in TOOLS if name not in manager.installed()]:
        manager.refresh(())
        manager.carry_out(Request({}, missing))
    # Digits, which the console's keyboard has in the same place in any layout.
    password = (read_file(PASSWORD) or f"{secrets.randbelow(10**8):08}").strip()
    replace_file(PASSWORD, f"{password}\n", mode=0o600)
    with tempfile.TemporaryDirectory() as folder:
        request, hashed = Path(folder, "certificate.der"), Path(folder, "hash")
        request.write_bytes(wanted or _make_key(manager, firmware.signing_files()))
        Path(folder, "password").write_text(password)
        hashed.write_text(manager.read("openssl", "passwd", "-6", "-in", Path(folder, "password")))
        if request.read_bytes() in firmware.staged():  # under a password that nobody knows
            manager.read("mokutil", "--revoke-import")
        manager.read("mokutil", "--import", request, "--hash-file", hashed)
    return True


def _make_key(manager: PackageManager, files: KeyFiles) -> bytes:
    """Where DKMS would make it, so that it outlasts uninstall.yml as the driver's packages do."""
    for path in files:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    manager.read(*NEW_KEY, "-keyout", files.key, "-out", files.certificate)
    return Path(files.certificate).read_bytes()

"""Keys that sign modules, and firmware that trusts some of them."""

import struct
import uuid
from datetime import datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

X509 = uuid.UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072").bytes_le


class Pair(NamedTuple):
    key: str
    certificate: str
    der: bytes
    digest: str
    serial: str  # as modinfo prints it


def new_pair(serial=None):
    """All have the name that DKMS gives each of its own."""
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=DKMS module signing key")
    serial = serial or x509.random_serial_number()
    times = datetime.fromisoformat("2020-01-01"), datetime.fromisoformat("2120-01-01")
    builder = x509.CertificateBuilder(name, name, key.public_key(), serial, *times)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    certificate = builder.sign(key, SHA256())
    return Pair(
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        certificate.public_bytes(Encoding.PEM).decode(),
        certificate.public_bytes(Encoding.DER),
        certificate.fingerprint(SHA256()).hex(),
        serial.to_bytes((serial.bit_length() + 7) // 8).hex(":").upper(),
    )


def signature_lists(*pairs):
    return b"".join(
        X509 + struct.pack("<III", 44 + len(pair.der), 0, 16 + len(pair.der)) + bytes(16) + pair.der for pair in pairs
    )


def turn_secure_boot_on(root, *enrolled):
    for name, content in {
        "efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": b"\6\0\0\0\1",
        "mok-variables/MokListRT": signature_lists(*enrolled),
    }.items():
        path = root / "sys/firmware/efi" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

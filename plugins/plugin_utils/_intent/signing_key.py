"""The site's key for kernel modules. No message here may quote a value, which could be the key or a piece of it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ...module_utils._base.errors import GpuError
from .documents import read_file
from .setting_types import HostSettings

KEY, CERTIFICATE = "nvidia_driver_signing_key", "nvidia_driver_signing_certificate"
PEM = b"-----BEGIN"
LONGEST_PATH = 255


class SigningKey(NamedTuple):
    key: str  # PEM
    certificate: str  # PEM
    digest: str  # of the certificate, as the facts give those that are enrolled


def read_signing_key(settings: HostSettings, find_file: Callable[[str], str]) -> SigningKey | None:
    given_key, given_certificate = settings["nvidia_driver_signing_key"], settings["nvidia_driver_signing_certificate"]
    if given_key is None and given_certificate is None:
        return None
    if given_key is None or given_certificate is None:
        raise GpuError(f"Set both {KEY} and {CERTIFICATE}, or neither.")
    return _pair(_content(KEY, given_key, find_file), _content(CERTIFICATE, given_certificate, find_file))


def _content(name: str, value: str, find_file: Callable[[str], str]) -> bytes:
    if PEM in value.encode():
        return value.encode()
    # Ansible logs each name that it looks for, and this may be the key in base64.
    if len(value) <= LONGEST_PATH and "\n" not in value:
        with suppress(GpuError):
            return read_file(find_file(value))
    raise GpuError(f"{name} is neither PEM text nor the path of a file that the controller can read.")


def _pair(key_bytes: bytes, certificate_bytes: bytes) -> SigningKey:
    # Imported here, as every host's survey would pay for it.
    from cryptography import exceptions, x509  # noqa: PLC0415
    from cryptography.hazmat.primitives import hashes, serialization  # noqa: PLC0415

    try:
        key = serialization.load_pem_private_key(key_bytes, None)
    except (ValueError, TypeError, exceptions.UnsupportedAlgorithm):
        raise GpuError(
            f"{KEY} is not a PEM private key without a passphrase. Give one in Ansible Vault as the variable's text."
        ) from None
    try:
        load = x509.load_pem_x509_certificate if PEM in certificate_bytes else x509.load_der_x509_certificate
        certificate = load(certificate_bytes)
    except ValueError:
        raise GpuError(f"{CERTIFICATE} is not a certificate in PEM or DER.") from None
    pem, public = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    # As bytes, since Debian 12's cryptography cannot compare keys.
    if key.public_key().public_bytes(pem, public) != certificate.public_key().public_bytes(pem, public):
        raise GpuError(f"{KEY} is not the key of {CERTIFICATE}. Give the two halves of one pair.")
    return SigningKey(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        certificate.public_bytes(pem).decode(),
        certificate.fingerprint(hashes.SHA256()).hex(),
    )

"""When the certificates of a connection to the API server expire."""

from __future__ import annotations

import ssl
from datetime import datetime
from pathlib import Path
from typing import NamedTuple


class Certificate(NamedTuple):
    name: str  # its subject's common name
    starts: datetime
    expires: datetime


class NotingSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        super().do_handshake(block)
        if isinstance(self.context, NotingContext):
            self.context.server_certificate = self.getpeercert(binary_form=True)


class NotingContext(ssl.SSLContext):
    """It keeps the server's certificate, which urllib3 does not hand on."""

    sslsocket_class = NotingSocket
    server_certificate: bytes | None = None


def parse_certificate(der: bytes) -> Certificate | None:
    """None for one that OpenSSL accepts and the stricter cryptography does not."""
    from cryptography import x509  # noqa: PLC0415 - only validation needs it

    try:
        parsed = x509.load_der_x509_certificate(der)
        names = parsed.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    except ValueError:
        return None
    return Certificate(str(names[0].value) if names else "", parsed.not_valid_before_utc, parsed.not_valid_after_utc)


def first_certificate_in(path: str) -> Certificate | None:
    """The file may hold a key and a chain too."""
    _before, begin, rest = Path(path).read_text(errors="replace").partition("-----BEGIN CERTIFICATE-----")
    body, end, _after = rest.partition("-----END CERTIFICATE-----")
    return parse_certificate(ssl.PEM_cert_to_DER_cert(begin + body + end)) if end else None

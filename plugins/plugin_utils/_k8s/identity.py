"""The headers that say who a kubeconfig's user is, and as whom that user acts."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import Document


def identity_headers(user: Document, login: str | None, source: str) -> Iterator[tuple[str, str]]:
    """`login` is the Authorization that the client has worked out."""
    if path := user.get("tokenFile"):  # read each time, as such a token is replaced in its file
        try:
            login = f"Bearer {Path(path).read_text(errors='replace')}"
        except OSError as error:
            raise GpuError(f"The tokenFile of {source} cannot be read: {error.strerror}.") from None
    if login := (login or "").strip():
        if not (login.isascii() and login.isprintable()):
            raise GpuError(f"The token in {source} has a line break, or another character that no token has.")
        yield "Authorization", login
    for name, value in _impersonation(user, source):
        if not (isinstance(value, str) and value.isprintable()):
            raise GpuError(f"In {source}, the value for {name} is not one line of text.")
        yield name, value.encode().decode("latin-1")  # which is how headers are sent


def _impersonation(user: Document, source: str) -> Iterator[tuple[str, object]]:
    groups, extras = user.get("as-groups") or [], user.get("as-user-extra") or {}
    if not isinstance(extras, dict) or not all(isinstance(values, list) for values in (groups, *extras.values())):
        raise GpuError(f"In {source}, as-groups must be a list, and as-user-extra a mapping of lists.")
    yield from (
        (name, user[key]) for key, name in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")) if user.get(key)
    )
    yield from (("Impersonate-Group", group) for group in groups)
    for key, values in extras.items():
        yield from ((f"Impersonate-Extra-{quote(str(key), safe='')}", value) for value in values)

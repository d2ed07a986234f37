"""A bundle on disk: text files in a tar archive with gzip. It is only ever read into memory, never unpacked."""

from __future__ import annotations

import gzip
import io
import tarfile
import time
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ...module_utils._base.errors import GpuError
from ...module_utils._base.files import replace_file

TOP = "gpufleet-bundle"
MAX_BYTES = 1 << 30  # unpacked; a host with eight cards takes about 500 kB
MAX_FILE_BYTES = 256 << 20
MAX_FILES = 50_000
TOO_LARGE = f"It holds more than {MAX_BYTES >> 20} MiB, a file of {MAX_FILE_BYTES >> 20} MiB, or {MAX_FILES} files"


def write_archive(path: Path, files: Mapping[str, str]) -> None:
    contents = {name: text.encode(errors="replace") for name, text in files.items()}
    sizes = [len(data) + 3 * tarfile.BLOCKSIZE for data in contents.values()]
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES or max(sizes) > MAX_FILE_BYTES:
        raise GpuError(f"{TOO_LARGE}, and could not be read again. Collect fewer hosts at a time, with --limit.")
    if path.exists() and not path.is_file():
        raise GpuError(f"{path} is not a regular file.")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
        for name, data in contents.items():
            member = tarfile.TarInfo(f"{TOP}/{name}")
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
    replace_file(str(path), packed.getvalue(), 0o600)


def read_archive(path: Path) -> dict[str, str]:
    """By their names under the top folder. The message of an error is a sentence that says what is wrong with it."""
    if not path.is_file():
        raise GpuError("It is not a file on the controller")
    files = {}
    try:
        with _Bounded(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for number, member in enumerate(archive, 1):
                name = _checked_name(member, number)
                if content := archive.extractfile(member):
                    files[name] = content.read().decode(errors="replace")
            while stream.read(1 << 20):  # gzip's checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise GpuError(f"It is damaged, or is no tar archive with gzip ({error})") from error
    except OSError as error:
        raise GpuError(f"It cannot be read: {error.strerror}") from error
    return files


def _checked_name(member: tarfile.TarInfo, number: int) -> str:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise GpuError(f"It has the path {member.name!r:.100}, which leaves the archive")
    if member.issparse() or not (member.isfile() or member.isdir()):
        raise GpuError(f"It has {member.name!r:.100}, which is a link or a special file")
    if number > MAX_FILES or member.size > MAX_FILE_BYTES or member.offset_data + member.size > MAX_BYTES:
        raise GpuError(TOO_LARGE)
    return str(name).removeprefix(f"{TOP}/")


class _Bounded(gzip.GzipFile):
    """tarfile reads a member's long header whole, before anyone can look at its size."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= MAX_FILE_BYTES or self.tell() > MAX_BYTES:
            raise GpuError(TOO_LARGE)
        return super().read(size)

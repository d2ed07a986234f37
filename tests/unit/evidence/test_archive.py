"""What comes in the shape of a bundle and is none."""

import gzip
import tarfile

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence import archive
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.replay import load_bundle

FILES = {"bundle.json": "{}", "hosts/1-a/kernel-log.txt": "NVRM: é\n" * 5000}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bundle.tar.gz"


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def test_what_is_written_is_read_and_is_private(path):
    archive.write_archive(path, FILES)
    assert (archive.read_archive(path), path.stat().st_mode & 0o777) == (FILES, 0o600)


def test_one_that_was_unpacked_and_packed_again_is_read(path, tmp_path):
    archive.write_archive(path, FILES)
    with tarfile.open(path) as packed:
        packed.extractall(tmp_path / "edit", filter="data")
    with tarfile.open(path, "w:gz") as packed:
        packed.add(tmp_path / "edit", ".")
    assert archive.read_archive(path) == FILES


@pytest.mark.parametrize(
    ("tar", "cause"),
    [
        (header("../../etc/cron.d/x"), "leaves the archive"),
        (header("/etc/passwd"), "leaves the archive"),
        (header("a", type=tarfile.SYMTYPE, linkname="/etc/shadow"), "a link"),
        (header("a", type=tarfile.LNKTYPE, linkname="b"), "a link"),
        (header("a", type=tarfile.FIFOTYPE), "special file"),
        # Each claims more than it has, so only a refusal that comes before the reading gives this cause.
        (header("a", size=1 << 40), "more than 1024 MiB"),
        (header("a", size=1 << 32, type=tarfile.XHDTYPE), "more than 1024 MiB"),
        (header("a", size=5000), "damaged"),
        (b"text" * 500, "no tar archive"),
    ],
    ids=range(9),
)
def test_a_hostile_archive_is_refused_with_the_cause(path, tar, cause):
    path.write_bytes(gzip.compress(tar + bytes(1024)))
    with pytest.raises(GpuError, match=cause):
        archive.read_archive(path)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES", "MAX_FILE_BYTES"])
def test_what_could_not_be_read_is_not_written(path, monkeypatch, limit):
    archive.write_archive(path, FILES)
    monkeypatch.setattr(archive, limit, 1)
    with pytest.raises(GpuError, match="holds more than"):
        archive.read_archive(path)
    with pytest.raises(GpuError, match="--limit"):
        archive.write_archive(path, FILES)


def test_any_cut_or_flipped_byte_is_noticed(path):
    archive.write_archive(path, FILES)
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(10, len(whole), 7)]
    for damaged in (*(whole[:at] for at in range(0, len(whole), 7)), *flipped):
        path.write_bytes(damaged)
        with pytest.raises(GpuError):
            archive.read_archive(path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"other.txt": ""}, "not written by collect.yml"), ({"bundle.json": '{"format": 2}'}, "later release")],
)
def test_another_archive_or_a_later_format_is_named(path, files, cause):
    archive.write_archive(path, files)
    with pytest.raises(GpuError, match=cause):
        load_bundle(path)

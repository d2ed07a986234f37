"""Fetching helm where the controller has none."""

import hashlib
import io
import os
import tarfile
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.helm.source import HELM_SHA256, helm_program
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import read_settings


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    with tarfile.open(tmp_path / "helm.tar.gz", "w:gz") as tar:
        for system in HELM_SHA256:
            member = tarfile.TarInfo(f"{system}/helm")
            member.size = len(b"program")
            tar.addfile(member, io.BytesIO(b"program"))
    return tmp_path / "helm.tar.gz"


def fetch(url, checksum):
    variables = {"nvidia_device_plugin_helm_url": url, "nvidia_device_plugin_helm_checksum": checksum}
    return Path(helm_program(read_settings(variables.get)))


@pytest.mark.parametrize("form", ["{digest}", "sha256:{digest}", "{listing}"])
def test_it_is_fetched_once(archive, form):
    digest, listing = hashlib.sha256(archive.read_bytes()).hexdigest(), archive.with_name("sums")
    listing.write_text(f"{digest}  {archive.name}\n")
    checksum = form.format(digest=digest, listing=listing.as_uri())
    program = fetch(archive.as_uri(), checksum)
    assert (program.read_bytes(), os.access(program, os.X_OK)) == (b"program", True)
    archive.unlink()
    assert fetch(archive.as_uri(), checksum) == program


@pytest.mark.parametrize("checksum", ["0" * 64, None])
def test_an_archive_with_another_checksum_is_not_unpacked(archive, checksum):
    with pytest.raises(GpuError, match="not the expected one"):
        fetch(archive.as_uri(), checksum)
    assert not list(archive.parent.rglob("helm"))


def test_a_failed_download_names_the_variable_and_not_the_password(archive):
    with pytest.raises(GpuError, match="nvidia_device_plugin_helm_url") as failure:
        fetch(f"file://user:hunter2@localhost{archive}.absent", None)
    assert "hunter2" not in str(failure.value)

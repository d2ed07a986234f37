import os
import shutil

import pytest
from support.package_roots import RockyRoot, UbuntuRoot

from lab.light import light_cluster


@pytest.fixture(scope="module")
def cluster():
    """A new one for each file: that is quicker than deleting a thousand objects."""
    with light_cluster() as started:
        yield started


def require(*programs):
    if os.geteuid() or not all(map(shutil.which, programs)):
        pytest.skip(f"this needs root and {', '.join(programs)}; `make scenarios` installs them")


@pytest.fixture
def ubuntu(tmp_path, monkeypatch):
    require("apt-get", "gpg")
    return lambda abi=45, secure_boot="on": UbuntuRoot(tmp_path, monkeypatch, abi, secure_boot)


@pytest.fixture
def rocky(tmp_path):
    require("dnf", "rpmbuild", "createrepo_c", "gpg")
    return lambda version: RockyRoot(tmp_path, version)

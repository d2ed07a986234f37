import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import Apt, parse_policy
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt_sources import find_faults, read_sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import Dnf
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import packages_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.manager import Address
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.versions import common_versions
from support.cases import package

POLICY = """driver:
  Installed: 580.95.05-1
  Candidate: 595.91.07-1
  Version table:
     595.91.07-1 500
        500 http://mirror.example.com  Packages
     580.105.08-1 -1
        500 http://mirror.example.com  Packages
 *** 580.95.05-1 100
        100 /var/lib/dpkg/status
manager:
  Installed: (none)
  Candidate: 1:595.91.07-2
  Version table:
     1:595.91.07-2 500
        500 http://mirror.example.com  Packages
     580.95.05-0ubuntu1 500
        500 http://mirror.example.com  Packages
"""
TOOLKIT = "https://nvidia.github.io/libnvidia-container/stable/deb"


def common_version(offered, names, wanted):
    return common_versions(offered, names, wanted)[0]


def test_the_driver_waits_for_its_fabric_manager():
    offered = parse_policy(POLICY)
    assert common_version(offered, ["driver"], "580") == {"driver": "580.105.08-1"}
    assert common_version(offered, ["driver", "manager"], "580") == {
        "driver": "580.95.05-1",
        "manager": "580.95.05-0ubuntu1",
    }
    assert common_version(offered, ["driver", "manager"], "595.91.07")["manager"] == "1:595.91.07-2"


@pytest.mark.parametrize("wanted", ["580.105.08", "580.9", "58", "535"])
def test_a_version_that_one_package_lacks_is_refused_with_those_there_are(wanted):
    with pytest.raises(GpuError, match=r"manager: 595\.91\.07, 580\.95\.05|manager: 580\.95\.05, 595\.91\.07"):
        common_version(parse_policy(POLICY), ["driver", "manager"], wanted)


def test_the_driver_s_packages_are_known_by_their_version():
    installed = {
        "libcuda1": package("535.261.03-1"),
        "nvidia-driver-pinning-580": package("580-1ubuntu1", "nvidia-driver-pinning"),
        "nvidia-kernel-common": package("20220217+3", "nvidia-support"),
        "nvidia-container-toolkit": package("1.20.0-1", "nvidia-container-toolkit"),
        "libxnvctrl0": package("510.47.03-0ubuntu4", "nvidia-settings"),
        "systemd": package("252.39-1", "systemd"),
    }
    assert packages_of("driver", installed) == ["libcuda1", "nvidia-driver-pinning-580"]


def sources(folder, **files):
    (folder / "sources.list.d").mkdir(parents=True)
    for name, text in files.items():
        (folder / "sources.list.d" / f"{name}.list").write_text(text.format(key=__file__))
    return folder


@pytest.mark.parametrize(
    ("first", "second", "fault"),
    [
        ("[signed-by={key}]", "[signed-by={key}]", None),
        ("", "[signed-by={key}]", None),
        ("[signed-by={key}]", "", "two different keys"),
        ("[signed-by=/no/such.gpg]", "[signed-by=/no/such.gpg]", "names the key /no/such.gpg, which is gone"),
    ],
)
def test_a_leftover_entry_that_would_break_apt(tmp_path, first, second, fault):
    apt = sources(
        tmp_path,
        a=f"deb {first} https://u:hunter2@example.com/x /\n",
        b=f"deb {second} https://u:hunter2@example.com/x /\n",
    )
    faults = " ".join(find_faults(read_sources(apt)))
    assert fault in faults if fault else not faults
    assert "hunter2" not in faults


def test_a_repository_that_apt_has_is_not_added_again(tmp_path):
    sources(tmp_path / "etc/apt", own=f"deb {TOOLKIT}/amd64 /\n")
    assert Apt(tmp_path).definition(Address("toolkit", f"{TOOLKIT}/$(ARCH)", "", ""), "/key.asc") is None
    assert "Signed-By: /key.asc" in Apt(tmp_path).definition(Address("driver", f"{TOOLKIT}/other", "", ""), "/key.asc")


@pytest.mark.parametrize(("metadata", "check"), [(True, "\nrepo_gpgcheck=1"), (False, "\ngpgcheck=1")])
def test_dnf_checks_one_signature_or_the_other(metadata, check):
    assert check in Dnf().definition(Address("driver", "x", "", "", signs_metadata=metadata), "/key.asc")

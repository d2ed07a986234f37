from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt_sources import (
    has_repository,
    missing_components,
    read_sources,
    render,
)

WANTED = ("contrib", "non-free")
DEB822 = """# the installer's
Types: deb deb-src
URIs: http://mirror.example.com/debian/
Suites: bookworm bookworm-updates
Components: main contrib
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg

Types: deb
URIs: http://mirror.example.com/debian
Suites: bookworm-backports
Components: main
Enabled: no
"""
ONE_LINE = """# deb http://mirror.example.com/debian sid main
deb http://mirror.example.com/debian bookworm-updates non-free # already
deb [arch=amd64 signed-by=/k.gpg] https://vendor.example.com bookworm main
deb [signed-by=/n.gpg] https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH) /
"""


def sources(tmp_path):
    (tmp_path / "sources.list.d").mkdir()
    (tmp_path / "sources.list").write_text(ONE_LINE)
    (tmp_path / "sources.list.d/debian.sources").write_text(DEB822)
    return read_sources(tmp_path, skip=tmp_path / "own.sources")


def test_only_what_debian_s_archives_lack_is_added_under_their_keyring(tmp_path):
    assert render(missing_components(sources(tmp_path), {"http://mirror.example.com/debian"}, WANTED)).splitlines()[
        1:
    ] == [
        "Types: deb",
        "URIs: http://mirror.example.com/debian",
        "Suites: bookworm",
        "Components: non-free",
        "Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg",
    ]


def test_a_repository_from_nvidia_s_guide_is_not_added_again(tmp_path):
    found = sources(tmp_path)
    assert has_repository(found, "https://nvidia.github.io/libnvidia-container/stable/deb/amd64")
    assert not has_repository(found, "https://mirror.example.com/libnvidia-container/stable/deb/amd64")

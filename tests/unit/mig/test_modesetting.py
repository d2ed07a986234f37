"""nvidia_drm is out of the way while a card is reset."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base import holders

from lab.process import write


@pytest.mark.parametrize(
    ("modeset", "rmmod_status", "calls"),
    [
        ("Y", 0, ["rmmod nvidia_drm", "reset", "modprobe nvidia-drm"]),
        ("Y", 1, ["rmmod nvidia_drm", "reset"]),
        ("N", 0, ["reset"]),
        (None, 0, ["reset"]),
    ],
)
def test_it_is_unloaded_only_if_it_holds_the_cards_and_comes_back(tmp_path, monkeypatch, modeset, rmmod_status, calls):
    log = tmp_path / "log"
    for program, status in (("rmmod", rmmod_status), ("modprobe", 0)):
        write(tmp_path / program, f'#!/bin/sh\necho {program} "$@" >> {log}\nexit {status}\n', 0o755)
    if modeset:
        write(tmp_path / "modeset", f"{modeset}\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(holders, "MODESET", tmp_path / "modeset")
    with holders.without_modesetting(), log.open("a") as file:
        print("reset", file=file)
    assert log.read_text().splitlines() == calls

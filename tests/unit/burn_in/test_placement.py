"""A card's CPUs and its PCIe link, from a sysfs tree that is made here."""

import os

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._burn_in.placement import read_placement

from lab.process import write

CPU = max(os.sched_getaffinity(0))


def placement(root, numa_node="1", sockets=2, is_virtual=False, slot=("32.0 GT/s PCIe", 16)):
    port = root / "pci0000:00/0000:00:01.0"
    for device, (speed, lanes) in ((port, slot), (port / "0000:01:00.0", ("32.0 GT/s PCIe", 16))):
        write(device / "max_link_speed", speed)
        write(device / "max_link_width", str(lanes))
    write(device / "numa_node", numa_node)
    write(device / "local_cpulist", f"{CPU},4000-4003")
    for socket in range(sockets):
        (root / f"node{socket}").mkdir()
    (root / device.name).symlink_to(device)
    return read_placement(device.name, is_virtual, root, root)


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({}, ({CPU}, 63.0)),
        ({"slot": ("8.0 GT/s PCIe", 8)}, ({CPU}, 7.9)),
        ({"slot": ("5.0 GT/s PCIe", 16)}, ({CPU}, 8.0)),
        ({"slot": ("Unknown", 16)}, ({CPU}, None)),
        ({"numa_node": "-1"}, (set(), None)),
        ({"numa_node": "-1", "sockets": 1}, ({CPU}, 63.0)),
        ({"numa_node": "-1", "sockets": 1, "is_virtual": True}, (set(), None)),
        ({"is_virtual": True}, ({CPU}, None)),
    ],
)
def test_what_is_known_of_a_card_s_place(tmp_path, machine, expected):
    assert placement(tmp_path, **machine) == expected

"""NVLink, InfiniBand, ACS and the odd one out. Sysfs trees are made here; real captures are read where they lie."""

import os
import re
import struct
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.pci_tree import read_acs_redirects
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.rdma import (
    earliest_that_counts,
    read_counters,
    read_rdma,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.nvlink import parse_nvlinks
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.host import link_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.checks.peers import peer_findings
from support.records import working_record

A100, H100, H100_NVL, A6000 = "20b2", "2330", "2321", "2230"
UP, DOWN = "26.562 GB/s", "<inactive>"
UNCABLED = {"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)"}


@pytest.fixture
def checkouts():
    folder = os.environ.get("INTERCONNECT_CAPTURES")
    if not folder:
        pytest.skip("other projects' captures are not here; see INTERCONNECT_CAPTURES in tests/data/README.md")
    return Path(folder)


def node(model=H100, cards=8, **gpu):
    record = working_record([model] * cards, "580.95.05")
    record["driver"]["modules"] = "open"
    for card in record["gpus"]:
        card.update(gpu)
    return record


def found(record):
    return [(finding.id, finding.severity) for finding in link_findings(record)]


def message(record):
    (finding,) = link_findings(record)
    return finding.message


def with_links(record, text):
    by_index = parse_nvlinks(text)
    for gpu in record["gpus"]:
        gpu["nvlinks"] = by_index.get(gpu["index"])
    return record


def linked(model, *links_of_gpus, **gpu):
    lines = []
    for index, links in enumerate(links_of_gpus):
        lines.append(f"GPU {index}: A card (UUID: GPU-{index})")
        lines += [f"\t Link {number}: {state}" for number, state in enumerate(links)]
        if not links:
            lines.append("NVML: Unable to retrieve Nvlink information as all links are inActive")
    return with_links(node(model, len(links_of_gpus), **gpu), "\n".join(lines))


def test_a_dead_nvlink_is_named_by_card_and_link():
    record = linked(H100, *[[UP] * 18] * 7, [UP] * 3 + [DOWN] + [UP] * 14)
    assert found(record) == [("nvlink.down", "error")]
    assert message(record) == "GPU 7 (0000:07:00.0) has 17 of 18 NVLinks up; inactive: link 3"


@pytest.mark.parametrize(
    ("record", "ids"),
    [
        (linked(H100, *[[UP] * 18] * 8), set()),
        (linked(H100, *[[UP] * 14 + [DOWN] * 4] * 8, virtualization="Pass-Through"), {"nvlink.down"}),
        (linked(H100, *[[]] * 4), {"nvlink.down"}),
        (linked(H100, *[[UP] * 9 + [DOWN] * 9] * 4, virtualization="Pass-Through"), set()),
        (linked(H100, [UP] * 18, [], virtualization="Pass-Through"), {"nvlink.down"}),
        (linked(A100, *[[]] * 8, mig_enabled=True), set()),
        (linked(H100_NVL, *[[UP] * 12 + [DOWN] * 6] * 2), set()),
        (linked(A6000, [UP] * 4, [UP] * 4, [], []), set()),
        (linked(A6000, [UP] * 4, [UP] * 4, [UP] * 3, [UP] * 3), {"nvlink.fewer-than-peers"}),
        (linked(H100, [UP] * 18, [UP] * 17 + ["13.281 GB/s"]), {"nvlink.slow"}),
        (with_links(node(), "Invalid combination of input arguments."), set()),
    ],
    ids=[
        *("healthy", "a switch is lost", "all are down", "half a board", "one of a guest's two", "MIG"),
        *("bridges with fewer links", "unbridged cards", "a loose bridge", "a slow link", "no answer"),
    ],
)
def test_the_links_that_a_board_should_have(record, ids):
    assert {finding_id for finding_id, _severity in found(record)} == ids


class Machine:
    """The parts of sysfs that describe PCI devices and their RDMA ports."""

    def __init__(self, root):
        self.root, self.devices, self.adapters = root, root / "bus", root / "infiniband"
        self.devices.mkdir()
        self.gpus = []

    def device(self, *bus_ids, acs=None):
        """The last of the ids, under the others."""
        folder = self.root.joinpath("pci0000:00", *(f"0000:{bus_id}" for bus_id in bus_ids))
        folder.mkdir(parents=True, exist_ok=True)
        if not (self.devices / folder.name).exists():
            (self.devices / folder.name).symlink_to(folder)
        if acs is not None:  # after another capability, as on real bridges
            first, control = struct.pack("<I", 0x148 << 20 | 0x0001), struct.pack("<IHH", 0x1000D, 0x5F, acs)
            (folder / "config").write_bytes((bytes(0x100) + first).ljust(0x148, b"\0") + control)
        return folder

    def port(self, name, *bus_ids, board="MT_1", firmware="28.41.1000", vpd="", counters=(), **files):
        port = self.adapters / name / "ports/1"
        (port / "counters").mkdir(parents=True, exist_ok=True)
        healthy = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
        texts = healthy | {"link_layer": "InfiniBand", "../../board_id": board, "../../fw_ver": firmware} | files
        texts |= {
            f"counters/{key}": count for key, count in {"link_downed": 0, "symbol_error": 0, **dict(counters)}.items()
        }
        for path, text in texts.items():
            (port / path).write_text(f"{text}\n")
        if bus_ids:
            (self.adapters / name / "device").symlink_to(self.device(*bus_ids))
            (self.adapters / name / "device/vpd").write_text(vpd)

    def rails(self, count, **files):
        for number in range(count):
            self.port(f"mlx5_{number}", **files)

    def record(self, before=None, **rdma):
        facts = read_rdma(self.gpus, before or read_counters(self.adapters), True, self.adapters, self.devices)
        return node() | {"rdma": facts | {"uptime": 86400} | rdma}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("files", "finding", "words"),
    [
        (UNCABLED, "rdma.port-down", "mlx5_2/1 is DOWN (Polling); 3 like cards"),
        ({"state": "2: INIT"}, "rdma.port-down", "no subnet manager"),
        ({"rate": "100 Gb/sec (1X NDR)"}, "rdma.port-slow", "mlx5_2/1 runs at 100 Gb/s, and its like run at 400"),
    ],
)
@pytest.mark.parametrize("link_layer", ["InfiniBand", "Ethernet"])
def test_one_bad_port_is_named(machine, link_layer, files, finding, words):
    machine.rails(4, link_layer=link_layer)
    machine.port("mlx5_2", link_layer=link_layer, **files)
    assert found(machine.record()) == [(finding, "error")]
    assert words in message(machine.record())


def test_ports_that_were_up_fail_when_all_are_down_but_not_straight_after_a_boot(machine):
    machine.rails(2, counters={"link_downed": 1}, **UNCABLED)
    assert found(machine.record()) == [("rdma.port-down", "error")] * 2
    assert found(machine.record(uptime=40)) == [("rdma.port-down", "warning")] * 2


def test_management_storage_and_uncabled_ports_are_no_faults(machine):
    for rail in range(1, 4):
        switch = (f"{rail}0:01.0", f"{rail}1:00.0")
        machine.gpus.append(machine.device(*switch, f"{rail}2:00.0", f"{rail}3:00.0").name)
        machine.port(f"rail{rail}", *switch, f"{rail}2:01.0", f"{rail}4:00.0")
        machine.port(f"spare{rail}", *switch, f"{rail}2:01.0", f"{rail}4:00.1", **UNCABLED)
    machine.port("storage", "50:01.0", "51:00.0", rate="200 Gb/sec (4X HDR)")
    machine.port("management", "60:01.0", "61:00.0", link_layer="Ethernet", counters={"link_downed": 3}, **UNCABLED)
    assert len(machine.record()["rdma"]["ports"]) == 8
    assert found(machine.record()) == []


def test_a_b200_s_switch_ports_and_virtual_functions_are_not_rails(machine):
    machine.rails(3)
    machine.port("switch", "50:01.0", "51:00.0", vpd="SMDL=SW_MNG", rate="100 Gb/sec (2X HDR)")
    machine.port("virtual", "60:01.0", "61:00.2", **UNCABLED)
    (machine.adapters / "virtual/device/physfn").mkdir()
    assert found(machine.record()) == []


@pytest.mark.parametrize(
    ("growth", "seconds", "expected"),
    [
        ({}, 3600, []),
        ({"symbol_error": 3}, 1, []),
        ({"symbol_error": 2000}, 86400, []),
        ({"symbol_error": 2000}, 3600, [("rdma.errors-growing", "warning")]),
        ({"link_downed": 1}, 3600, [("rdma.errors-growing", "warning")]),
        ({"link_downed": 6}, 3600, [("rdma.port-flapping", "error")]),
        ({"link_downed": -200}, 3600, []),
    ],
)
def test_counters_are_judged_by_their_growth_and_not_their_totals(machine, growth, seconds, expected):
    totals = {"link_downed": 200, "symbol_error": 60000}
    machine.rails(2, counters=totals)
    before = read_counters(machine.adapters)
    machine.port("mlx5_1", counters={name: count + growth.get(name, 0) for name, count in totals.items()})
    assert found(machine.record(before, growth_seconds=seconds)) == expected


def test_a_counter_that_can_grow_no_more_is_a_warning(machine):
    machine.rails(2)
    machine.port("mlx5_1", counters={"link_downed": 255})
    assert found(machine.record()) == [("rdma.counter-full", "warning")]


def test_growth_is_counted_from_an_earlier_run_and_is_forgotten_after_an_hour(tmp_path):
    def since(uptime, may_write=True):
        now = {"uptime": uptime, "counters": {"mlx5_0/1": {}}}
        return earliest_that_counts(now, may_write, tmp_path / "run/counters.json")["uptime"]

    assert (since(50, may_write=False), list(tmp_path.iterdir())) == (50, [])
    assert [since(uptime) for uptime in (100, 110, 1000, 3000, 5000, 90000)] == [100, 100, 100, 100, 1000, 5000]
    (tmp_path / "run/counters.json").write_text("{cut off")
    assert since(90010) == 90010


@pytest.mark.parametrize(
    ("modules", "kernel", "has_peer_memory", "has_route"),
    [
        ("open", "6.1.0-40", False, True),
        ("open", "5.4.0-200", False, False),
        ("proprietary", "6.1.0-40", False, False),
        ("proprietary", "5.4.0-200", True, True),
    ],
)
def test_one_route_for_gpudirect_is_enough(machine, modules, kernel, has_peer_memory, has_route):
    machine.rails(1)
    record = machine.record(has_peer_memory=has_peer_memory)
    record["driver"]["modules"], record["system"]["kernel"] = modules, kernel
    assert found(record) == ([] if has_route else [("rdma.no-gpudirect", "warning")])


def test_acs_counts_only_between_a_gpu_and_a_neighbour_on_its_switch(machine):
    redirects, only_validates = 0x1D, 0x01
    machine.device("00:01.0", acs=redirects)
    for port, control in (("02:00.0", redirects), ("02:01.0", only_validates), ("02:02.0", redirects)):
        machine.device("00:01.0", "01:00.0", port, acs=control)
    gpu = machine.device("00:01.0", "01:00.0", "02:00.0", "03:00.0").name
    adapter = machine.device("00:01.0", "01:00.0", "02:01.0", "04:00.0").name
    assert read_acs_redirects([gpu], [], machine.devices) == []
    assert (ports := read_acs_redirects([gpu], [adapter], machine.devices)) == ["0000:02:00.0"]
    assert found(node() | {"acs_redirects": ports}) == [("pcie.acs", "warning")]
    assert found(node(virtualization="Pass-Through") | {"acs_redirects": ports}) == []


def test_a_card_with_other_firmware_is_named_unless_it_is_of_another_make(machine):
    record = node(vbios="96.00.99")
    record["gpus"][5]["vbios"] = "96.00.74"
    assert message(record) == "GPU 5 (0000:05:00.0) has the VBIOS 96.00.74, and 7 of its kind on the node have 96.00.99"
    record["gpus"][5]["pci_subsystem"] = "37171458"
    assert found(record) == []
    machine.rails(3)
    machine.port("mlx5_1", firmware="28.39.1002")
    assert message(machine.record()).startswith("the port mlx5_1/1 has the firmware 28.39.1002")


def test_a_node_is_held_against_most_nodes_of_its_kind(machine):
    machine.rails(2)
    fleet = {host: machine.record() for host in ("a", "b", "old")}
    fleet["old"]["driver_version"] = "570.195.03"
    machine.port("mlx5_1", **UNCABLED)
    fleet |= {"one-port": machine.record(), "other-kind": node(A100) | {"driver_version": "535.261.03"}}
    assert {host: [finding.message for finding in findings] for host, findings in peer_findings(fleet).items()} == {
        "old": ["its driver is 570.195.03, and that of 3 nodes of its kind is 580.95.05"],
        "one-port": ["its number of active InfiniBand and RoCE ports is 1, and that of 3 nodes of its kind is 2"],
    }
    assert peer_findings({host: fleet[host] for host in ("a", "old")}) == {}


def test_real_nvlink_listings_of_single_cards(captures):
    listings = {
        path.name: listing[1]
        for path in captures.glob("nvidia_gpu_exporter/*.txt")
        if (listing := re.search(r"\$ nvidia-smi nvlink -s\n#+\n([^#]*)", path.read_text()))
    }
    counts = {name: len(links[0]["up"]) for name, text in listings.items() if (links := parse_nvlinks(text))}
    assert {count for name, count in counts.items() if "h200" in name or "hbm3" in name} == {18}
    assert {count for name, count in counts.items() if "2080" in name} == {0}


def test_real_nvlink_listings_of_boards(checkouts):
    (board,) = checkouts.rglob("nvidia-smi.nvlink.status.a100")
    record = with_links(node(A100), board.read_text())
    assert ([len(gpu["nvlinks"]["up"]) for gpu in record["gpus"]], found(record)) == ([12] * 8, [])
    for name, expected in (("good", []), ("bad", [("nvlink.down", "error")])):
        (listing,) = checkouts.rglob(f"{name}_nvlink_status.txt")
        (record["gpus"][0]["nvlinks"],) = parse_nvlinks(listing.read_text()).values()
        assert found(record) == expected


def test_a_real_h100_node_s_ports_pass(checkouts):
    (adapters,) = checkouts.rglob("sys-class-infiniband-h100.0")
    rdma = read_rdma([], read_counters(adapters), False, adapters)
    assert [port["gbit_per_second"] for port in rdma["ports"]] == [400] * 8 + [200]
    assert max(port["counters"]["link_downed"] for port in rdma["ports"]) == 255
    assert found(node() | {"rdma": rdma}) == []


def test_a_real_h100_node_s_acs_is_on_only_where_it_does_no_harm(checkouts, machine):
    (listing,) = checkouts.rglob("lspci-vvv")
    bridges_of_bus, gpus, adapters = {}, [], []
    for block in listing.read_text().strip().split("\n\n"):
        bus_id, title = block.split()[0], block.partition("\n")[0]
        path = (*bridges_of_bus.get(bus_id[:2], ()), bus_id)
        folder = machine.device(*path, acs=0x1D if re.search(r"ACSCtl:.*ReqRedir\+", block) else 0)
        if secondary := re.search(r"secondary=(\w\w)", block):
            bridges_of_bus[secondary[1]] = path
        if "3D controller: NVIDIA" in title:
            gpus.append(folder.name)
        elif "Mellanox" in title and "bridge" not in title:
            adapters.append(folder.name)
    assert (len(gpus), read_acs_redirects(gpus, adapters, machine.devices)) == (8, [])
    port = (machine.devices / gpus[0]).resolve().parent
    machine.device(*bridges_of_bus[gpus[0][5:7]], acs=0x1D)
    assert read_acs_redirects(gpus, adapters, machine.devices) == [port.name]

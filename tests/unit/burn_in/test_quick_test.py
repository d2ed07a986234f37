"""The quick test's children, on a stand-in for libcuda whose cards are 8 MiB of this machine's memory."""

import ctypes
import os
import re
import signal
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._burn_in import card_tests, quick_test
from ansible_collections.gpufleet.cluster.plugins.module_utils._burn_in.cuda import PROTOTYPES, CudaError

MIB = 1 << 20
LISTING = """GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a0)
  MIG 3g.20gb     Device  0: (UUID: MIG-b0)
  MIG 1g.5gb+me   Device  1: (UUID: MIG-GPU-a0/7/0)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-a1)
"""
HEADER = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include/cuda.h")


class StandIn:
    """A card's UUID names its fault. Each copy takes a millisecond."""

    def __init__(self, _driver_root):
        self.faults, self.buffers, self.copies = os.environ["CUDA_VISIBLE_DEVICES"].split(","), [], 0
        if self.faults[0] == "absent":
            raise CudaError("cuInit", 100, "CUDA_ERROR_NO_DEVICE")

    def open(self, ordinal):
        if self.faults[ordinal] == "exclusive":
            raise CudaError("cuDevicePrimaryCtxRetain", 46, "CUDA_ERROR_DEVICE_UNAVAILABLE")
        return ordinal + 1

    def can_reach(self, _ordinal, _peer):
        return True

    def rated_bandwidth(self, _ordinal):
        return 5.0

    def free_bytes(self):
        return 8 * MIB

    def allocate(self, size):
        self.buffers.append(ctypes.create_string_buffer(size))
        return ctypes.addressof(self.buffers[-1])

    allocate_on_host = allocate

    def seconds_for(self, work):
        self.copies = 0
        work()
        return self.copies / 1000

    def call(self, name, *arguments):
        fault, memory = self.faults[0], ctypes.addressof(self.buffers[0])
        if not name.startswith("cuMemcpy"):
            return
        if fault == "hangs":
            signal.pause()
        if fault == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "ecc":
            raise CudaError(name, 214, "CUDA_ERROR_ECC_UNCORRECTABLE")
        target, source, size = arguments[0:5:2] if "Peer" in name else arguments[:3]
        if fault == "aliased":  # one address line is dead
            target, source = (at - 4 * MIB if 4 * MIB <= at - memory < 7 * MIB else at for at in (target, source))
        if not (fault == "garbles" and "Peer" in name):
            ctypes.memmove(target, source, size)
        if fault in ("stuck-0", "stuck-1") and name == "cuMemcpyHtoD_v2" and len(self.buffers[0]) > 5 * MIB:
            cell = ctypes.c_uint8.from_address(memory + 5 * MIB)
            cell.value = cell.value | 4 if fault == "stuck-1" else cell.value & ~4
        self.copies += 1


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(quick_test, "Cuda", StandIn)
    monkeypatch.setattr(card_tests, "CHUNK", MIB)

    def tested(*faults, seconds=60):
        devices = [
            {"index": index, "uuid": fault, "model": "card", "profile": None, "instance": None}
            for index, fault in enumerate(faults)
        ]
        return quick_test.run_quick_test(devices, "/", 0.9, seconds, {})

    return tested


def test_a_card_with_instances_is_tested_through_them():
    devices = [(device["index"], device["uuid"], device["profile"]) for device in quick_test.parse_devices(LISTING)]
    assert devices == [(0, "MIG-b0", "3g.20gb"), (0, "MIG-GPU-a0/7/0", "1g.5gb+me"), (1, "GPU-a1", None)]


def test_sound_cards_give_every_figure(run):
    for reading in run("sound", "sound"):
        assert reading["stop"] is None
        rates = {"rated": 5.0, "on_card": 4.2, "to_card": 2.1, "from_card": 2.1, "to_peer": 2.1}  # 2 MiB in 1 ms
        assert reading["figures"] == {"tested_mib": 7, "wrong_words": 0, "garbled_peers": [], "is_near": False, **rates}


@pytest.mark.parametrize("fault", ["stuck-0", "stuck-1"])
def test_one_stuck_bit_is_found_whatever_its_value(run, fault):
    bad, sound = run(fault, "sound")
    assert (bad["figures"]["wrong_words"], sound["figures"]["wrong_words"]) == (1, 0)
    assert bad["figures"]["first_wrong"].startswith("at byte 0x500000 it wrote")


def test_two_addresses_that_share_a_cell_are_found(run):
    assert run("aliased")[0]["figures"]["wrong_words"] == card_tests.MAX_WORDS_COUNTED


def test_a_copy_that_does_not_reach_its_peer_is_found(run):
    assert [reading["figures"]["garbled_peers"] for reading in run("garbles", "sound")] == [[1], []]


@pytest.mark.parametrize(
    ("fault", "kind"), [("crashes", "crashed"), ("ecc", "error"), ("exclusive", "in-use"), ("absent", "unavailable")]
)
def test_a_card_that_stops_its_test_does_not_stop_the_others(run, fault, kind):
    bad, sound = run(fault, "sound")
    assert (bad["stop"]["kind"], sound["stop"], "on_card" in sound["figures"]) == (kind, None, True)


def test_a_test_that_hangs_is_ended(run):
    assert run("hangs", seconds=0.3)[0]["stop"]["kind"] == "hung"


@pytest.mark.skipif(not HEADER.exists(), reason="CUDA_HOME does not name a CUDA toolkit, which has cuda.h")
def test_each_prototype_is_that_of_cuda_h():
    header = HEADER.read_text()
    sizes = {"int": 4, "unsigned int": 4, "CUdevice": 4, "CUresult": 4, "CUdevice_attribute": 4}
    for symbol, types in PROTOTYPES.items():
        name = symbol.removesuffix("_v2")
        declared = re.search(rf"CUresult CUDAAPI {name}\((.*?)\);", header)[1]
        parameters = [
            re.sub(r"\s*\w+$", "", parameter.strip()) for parameter in declared.split(",") if declared != "void"
        ]
        assert [sizes.get(parameter, 8) for parameter in parameters] == list(map(ctypes.sizeof, types)), symbol
        # cuEventElapsedTime_v2 came with CUDA 12.8, and older drivers lack it.
        is_renamed = bool(re.search(rf"#define {name} .*{name}_v2", header)) and name != "cuEventElapsedTime"
        assert symbol.endswith("_v2") == is_renamed, symbol

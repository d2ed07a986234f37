"""Reading NCCL's log. The lines have the forms of NCCL 2.30's source, or of the public report that is named."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.nccl_log import (
    cure_for,
    network_of,
    why_host_copies,
    why_sockets,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.script import telling_lines
from support.job_pods import Machine


def logged(*lines):
    prefixed = (line if "NCCL WARN" in line else f"NCCL INFO {line}" for line in lines)
    return telling_lines("".join(f"pod-1:7:31 [0] {line}\n" for line in prefixed))


@pytest.mark.parametrize(
    ("lines", "network"),
    [
        (["Assigned NET plugin IB to comm", "Using network IB"], "IB"),  # NVIDIA/nccl 1925
        (["Net/IB: call to devices() returned 0 devices.", "Using network Socket"], "Socket"),  # horovod/horovod 685
        (["Using network AWS Libfabric"], "AWS Libfabric"),  # init.cc, with the plugin of NVIDIA/nccl 229
        (["Bootstrap : Using ibp12s0:10.149.0.32<0>", "Using non-device net plugin version 0"], None),
    ],
)
def test_the_network(lines, network):
    assert network_of(logged(*lines)) == network


@pytest.mark.parametrize(
    ("line", "machine", "cause"),
    [
        ("misc/ibvwrap.cu:63 NCCL WARN Failed to open libibverbs.so[.1]", {}, "lacks libibverbs"),  # horovod 685
        ("Count not open libibverbs.so.1 (no such file)", {}, "lacks libibverbs"),  # misc/ibvsymbols.cc
        ("NCCL_IB_DISABLE set by environment to 1.", {}, "NCCL_IB_DISABLE"),  # misc/param.cc
        ("NCCL_IB_DISABLE set by environment to 0.", {"has_rdma_devices": False}, "no RDMA device"),  # NVIDIA/nccl 1925
        ("NET/IB : No device found.", {"ports": 0}, "no port is active"),  # NVIDIA/nccl 226
        ("NET/IB : No device found.", {}, "no port that it can use"),  # transport/net_ib/init.cc
    ],
)
def test_why_it_fell_back_to_sockets(line, machine, cause):
    assert cause in why_sockets(Machine(log=logged(line, "Using network Socket"), **machine).reading(1))[0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0/GDRDMA"], None),  # transport/net.cc
        (["Channel 00/1 : 8[0] -> 0[0] [receive] via NET/IB/3/GDRDMA(PCI)/Shared"], None),
        (["Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0/GDRDMA", "0[0] -> 8[0] [send] via NET/IB/0(1)"], None),
        (["Channel 00/0 : 8[0] -> 0[0] [receive] via NET/Socket/0"], None),
        (["1 [receive] via NET/IB/0/GDRDMA", "Channel 01/0 : 9[1] -> 1[1] [receive] via NET/IB/1"], "too far"),
        (  # NVIDIA/nccl 899
            [
                "NET/IB : GPU Direct RDMA Disabled for HCA 1 'mlx5_1' (no module)",
                "Channel 00 : 0[1a000] -> 1[1a000] [receive] via NET/IB/0",
            ],
            "neither dma-buf nor nvidia-peermem",
        ),
        (  # Mellanox/nv_peer_memory 56
            [
                "NET/IB : GPU Direct RDMA Disabled for GPU 2[2] / HCA 0 (distance 3 >= 2)",
                "Ring 00 : 6 -> 2 [receive] via NET/IB/0",
            ],
            "too far",
        ),
    ],
)
def test_copies_through_host_memory(lines, cause):
    found = why_host_copies(logged(*lines))
    assert cause in found[0] if cause else found is None


@pytest.mark.parametrize(
    ("warning", "cure"),
    [
        ("Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", "lock too little"),  # nccl-tests 206
        ("Call to ibv_create_cq failed", "lock too little"),  # NVIDIA/nccl 380
        (
            "Call to ibv_modify_qp failed with 19 No such device, on dev mlx5_0:1",
            "address on the card",
        ),  # misc/ibvwrap.cc
        ("Call to ibv_reg_mr failed with error Bad address", None),
    ],
)
def test_the_cure_for_a_warning(warning, cure):
    found = cure_for(logged(f"misc/ibvwrap.cc:278 NCCL WARN {warning}"))
    assert cure in found if cure else found is None


def test_a_long_log_keeps_its_network_among_many_warnings():
    warnings = [f"a.cc:1 NCCL WARN {'x' * length}" for length in range(1, 500)]
    channels = [f"Channel {number}/0 : 8[0] -> 0[0] [receive] via NET/IB/{number}/GDRDMA" for number in range(500)]
    lines = logged(*warnings, *channels, "Using network IB")
    assert (lines[:2], len(lines)) == (["[receive] via NET/IB/0/GDRDMA", "Using network IB"], 12)

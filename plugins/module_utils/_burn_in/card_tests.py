"""The steps of the quick test. Each runs in a child that sees only its own devices, and reports as it goes."""

from __future__ import annotations

import ctypes
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .cuda import Cuda, CudaError
from .readings import Figures

MIB = 1 << 20
CHUNK = 32 * MIB
SHIFT = 64  # each chunk gets the pattern from this much further on, so two addresses that share a cell disagree
PAGE = 4096
MAX_WORDS_COUNTED = 10_000
INVERTED = bytes(byte ^ 0xFF for byte in range(256))
ON_CARD_BYTES = 1024 * MIB  # far more than any card's cache
TRANSFER_BYTES = 256 * MIB
SAMPLES, COPIES_IN_A_SAMPLE = 8, 4
NO_PEER_ACCESS = (217, 711)  # it is not supported, or the card has all the peers that it can have

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def check_memory(cuda: Cuda, share: float) -> Iterator[Figures]:
    """Random bits and then their inverse, so that every bit holds both values. All is written before any is read."""
    cuda.open(0)
    size = int(cuda.free_bytes() * share) // MIB * MIB
    memory, offsets = cuda.allocate(max(size, MIB)), range(0, size, CHUNK)
    pattern = random.Random(0).randbytes(CHUNK + SHIFT * len(offsets))
    written, read = cuda.allocate_on_host(len(pattern)), cuda.allocate_on_host(CHUNK)
    wrong_words = 0
    for bits in (pattern, pattern.translate(INVERTED)):
        ctypes.memmove(written, bits, len(bits))
        for number, offset in enumerate(offsets):
            cuda.call("cuMemcpyHtoD_v2", memory + offset, written + number * SHIFT, min(CHUNK, size - offset))
            yield {}
        for number, offset in enumerate(offsets):
            length = min(CHUNK, size - offset)
            cuda.call("cuMemcpyDtoH_v2", read, memory + offset, length)
            yield {}
            for place, wanted, found in _differences(written + number * SHIFT, read, length):
                wrong_words += 1
                if wrong_words == 1:
                    yield {"first_wrong": f"at byte {offset + place:#x} it wrote {wanted:#010x} and read {found:#010x}"}
                yield {"wrong_words": wrong_words}
                if wrong_words == MAX_WORDS_COUNTED:
                    return
    yield {"tested_mib": size // MIB, "wrong_words": wrong_words}


def time_copies(cuda: Cuda) -> Iterator[Figures]:
    cuda.open(0)
    yield {"rated": round(cuda.rated_bandwidth(0), 1)}
    size = min(ON_CARD_BYTES, cuda.free_bytes() // 4)
    source, target = cuda.allocate(size), cuda.allocate(size)
    # A copy on the card reads each byte and writes it, and the rated bandwidth counts both.
    yield {"on_card": _rate(cuda, 2 * size, partial(cuda.call, "cuMemcpyDtoDAsync_v2", target, source, size, None))}
    size = min(size, TRANSFER_BYTES)
    host = cuda.allocate_on_host(size)
    yield {"to_card": _rate(cuda, size, partial(cuda.call, "cuMemcpyHtoDAsync_v2", target, host, size, None))}
    yield {"from_card": _rate(cuda, size, partial(cuda.call, "cuMemcpyDtoHAsync_v2", host, source, size, None))}


def copy_to_peers(cuda: Cuda, peer_indexes: Sequence[int]) -> Iterator[Figures]:
    """From the first device to each other one that it can reach directly. What arrives is compared too."""
    own = cuda.open(0)
    size = min(TRANSFER_BYTES, cuda.free_bytes() // 4) // PAGE * PAGE
    checked = min(size, CHUNK)
    source, written, read = cuda.allocate(size), cuda.allocate_on_host(checked), cuda.allocate_on_host(checked)
    best, garbled = 0.0, []
    for ordinal, index in enumerate(peer_indexes, 1):
        if not cuda.can_reach(0, ordinal):
            continue
        peer = cuda.open(ordinal)
        target = cuda.allocate(size)
        cuda.call("cuCtxSetCurrent", own)
        try:
            cuda.call("cuCtxEnablePeerAccess", peer, 0)
        except CudaError as error:
            if error.code in NO_PEER_ACCESS:
                continue
            raise
        ctypes.memmove(written, random.randbytes(checked), checked)  # never what an earlier step left there
        cuda.call("cuMemcpyHtoD_v2", source, written, checked)
        best = max(
            best, _rate(cuda, size, partial(cuda.call, "cuMemcpyPeerAsync", target, peer, source, own, size, None))
        )
        cuda.call("cuCtxSynchronize")
        cuda.call("cuCtxSetCurrent", peer)
        cuda.call("cuMemcpyDtoH_v2", read, target, checked)
        if _memcmp(written, read, checked):
            garbled.append(index)
        yield {"to_peer": best, "garbled_peers": garbled}


def _rate(cuda: Cuda, size: int, copy: Callable[[], None]) -> float:
    """The best sample, in GB/s. An idle card needs the first ones to raise its clocks and its link."""

    def sample() -> None:
        for __ in range(COPIES_IN_A_SAMPLE):
            copy()

    seconds = min(cuda.seconds_for(sample) for __ in range(SAMPLES))
    return round(size * COPIES_IN_A_SAMPLE / seconds / 1e9, 1)


def _differences(written: int, read: int, length: int) -> Iterator[tuple[int, int, int]]:
    """Each word that differs: its place, what was written, and what was read."""
    if not _memcmp(written, read, length):
        return
    for page in range(0, length, PAGE):
        if not _memcmp(written + page, read + page, PAGE):
            continue
        for place in range(page, page + PAGE, 4):
            wanted, found = (ctypes.c_uint32.from_address(start + place).value for start in (written, read))
            if wanted != found:
                yield place, wanted, found

"""The calls of CUDA's driver API that the quick test makes. None runs a kernel of ours, so none needs a compiler."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from glob import glob

# Under the names that the library exports. Without _v2, the same calls take 32-bit sizes.
PROTOTYPES: dict[str, tuple[type, ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDeviceCanAccessPeer": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuCtxSetCurrent": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuCtxEnablePeerAccess": (c_void_p, c_uint),
    "cuMemGetInfo_v2": (POINTER(c_size_t), POINTER(c_size_t)),
    "cuMemAlloc_v2": (POINTER(c_ulonglong), c_size_t),
    "cuMemAllocHost_v2": (POINTER(c_void_p), c_size_t),
    "cuMemcpyHtoD_v2": (c_ulonglong, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_void_p, c_ulonglong, c_size_t),
    "cuMemcpyHtoDAsync_v2": (c_ulonglong, c_void_p, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync_v2": (c_void_p, c_ulonglong, c_size_t, c_void_p),
    "cuMemcpyDtoDAsync_v2": (c_ulonglong, c_ulonglong, c_size_t, c_void_p),
    "cuMemcpyPeerAsync": (c_ulonglong, c_void_p, c_ulonglong, c_void_p, c_size_t, c_void_p),
    "cuEventCreate": (POINTER(c_void_p), c_uint),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventSynchronize": (c_void_p,),
    "cuEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
}
MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS = 36, 37  # attributes of a device
OUT_OF_MEMORY, DEVICE_UNAVAILABLE = 2, 46


class CudaError(Exception):
    def __init__(self, call: str, code: int, name: str) -> None:
        super().__init__(f"{call} returns {code} {name}".rstrip())
        self.call, self.code = call, code


class Cuda:
    """It frees nothing: each user is a child process, which ends."""

    def __init__(self, driver_root: str) -> None:
        # A driver in a container keeps its libraries there.
        in_container = [] if driver_root == "/" else glob(f"{driver_root}/usr/lib*/**/libcuda.so.1", recursive=True)
        self._library = ctypes.CDLL(min(in_container, key=lambda path: "i386" in path, default="libcuda.so.1"))
        self.call("cuInit", 0)

    def call(self, name: str, *arguments: object) -> None:
        if code := self._raw(name, *arguments):
            text = c_char_p()
            self._raw("cuGetErrorName", code, byref(text))
            raise CudaError(name, code, (text.value or b"").decode())

    def device(self, ordinal: int) -> int:
        return self._integer("cuDeviceGet", ordinal)

    def open(self, ordinal: int) -> int:
        """Make the device's context the current one, and return it."""
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device(ordinal))
        self.call("cuCtxSetCurrent", context)
        return context.value or 0

    def can_reach(self, ordinal: int, peer: int) -> bool:
        return bool(self._integer("cuDeviceCanAccessPeer", self.device(ordinal), self.device(peer)))

    def rated_bandwidth(self, ordinal: int) -> float:
        """Of the card's memory, in GB/s. Data moves twice in each cycle of its clock."""
        kilohertz = self._integer("cuDeviceGetAttribute", MEMORY_CLOCK_KHZ, self.device(ordinal))
        bits = self._integer("cuDeviceGetAttribute", MEMORY_BUS_BITS, self.device(ordinal))
        return 2 * kilohertz * bits / 8 / 1e6

    def free_bytes(self) -> int:
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def allocate(self, size: int) -> int:
        address = c_ulonglong()
        self.call("cuMemAlloc_v2", byref(address), size)
        return address.value

    def allocate_on_host(self, size: int) -> int:
        """Pinned, so that the card copies to and from it at its full rate."""
        address = c_void_p()
        self.call("cuMemAllocHost_v2", byref(address), size)
        return address.value or 0

    def seconds_for(self, work: Callable[[], None]) -> float:
        """By the card's own clock, so that a busy CPU does not slow the figure."""
        start, end, milliseconds = c_void_p(), c_void_p(), c_float()
        self.call("cuEventCreate", byref(start), 0)
        self.call("cuEventCreate", byref(end), 0)
        self.call("cuEventRecord", start, None)
        work()
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        self.call("cuEventElapsedTime", byref(milliseconds), start, end)
        return milliseconds.value / 1000

    def _integer(self, name: str, *arguments: object) -> int:
        result = c_int()
        self.call(name, byref(result), *arguments)
        return result.value

    def _raw(self, name: str, *arguments: object) -> int:
        function = getattr(self._library, name)
        function.argtypes = PROTOTYPES[name]
        return int(function(*arguments))

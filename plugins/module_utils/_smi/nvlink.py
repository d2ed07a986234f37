"""The state of each GPU's NVLinks, from `nvidia-smi nvlink -s`."""

from __future__ import annotations

import re

from .._base.record import NvLinks

GPU_LINE = re.compile(r"^GPU (\d{1,4}): .*$", re.MULTILINE)
LINK_LINE = re.compile(r"Link (\d{1,3}): (?:(\d{1,4}(?:\.\d+)?) GB/s|<inactive>)")
ALL_INACTIVE = "all links are inactive"


def parse_nvlinks(text: str) -> dict[int, NvLinks]:
    """By the GPU's index. A GPU of which nvidia-smi says nothing, or something new, has no entry."""
    _head, *parts = GPU_LINE.split(text)
    by_index: dict[int, NvLinks] = {}
    for index, body in zip(parts[::2], parts[1::2]):
        links = LINK_LINE.findall(body)
        if links or ALL_INACTIVE in body.lower():
            by_index[int(index)] = {
                "up": [{"link": int(link), "gb_per_second": float(speed)} for link, speed in links if speed],
                "down": [int(link) for link, speed in links if not speed],
            }
    return by_index

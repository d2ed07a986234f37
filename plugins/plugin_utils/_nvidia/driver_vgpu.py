"""Telling a virtual GPU from the physical card whose device id it shares, before there is a driver to ask."""

from __future__ import annotations

from ...module_utils._base.record import PciCard

# The subsystem ids of each card's vGPU types, by its device id. NVIDIA's open kernel modules list them by name.
VGPU_SUBSYSTEMS = {
    "1eb8": "1309-1315 1345 1375 139a-139b",  # T4
    "20b0": "146f-1479 1840",  # A100X
    "20b2": "1523-152e 1841",  # A100DX
    "20b5": "1591-159c 183e",  # A100D
    "20b7": "1589-1590",  # A30
    "20f1": "1493-149d 183d",  # A100
    "20f3": "17b3-17be 1842",  # A800DX
    "20f5": "17c0-17cb 183f",  # A800D
    "20f6": "17cd-17d7 1843",  # A800
    "2230": "14fa-150f 1514-151a 2203",  # RTXA6000
    "2231": "1562-1573 1578-157c 2205",  # RTXA5000
    "2233": "165c-166d 1672-1676 2204",  # RTXA5500
    "2235": "14d5-14ea 14f3-14f9 2206",  # A40
    "2236": "14b6-14c7 14d0-14d4 2207",  # A10
    "2237": "162a-163b",  # A10G
    "2238": "16a3-16b0 16b6-16b9 2208",  # A10M
    "2321": "1854-1860",  # H100L
    "2322": "17e3-17ef 1845",  # H800
    "2324": "18d6-18e3",  # H800XM
    "2329": "2029-2035 2047-2048",  # H20
    "232c": "2109-2117",  # H20X
    "2330": "187b-1888",  # H100XM
    "2331": "16d3-16de 1798 1844",  # H100
    "2335": "206f-207b 207e-207f",  # H200X
    "2337": "18f3-18fd",  # H100XS
    "2339": "18e5-18f1",  # H100XL
    "233a": "1862-186e",  # H800L
    "233b": "2082-2090",  # H200
    "2342": "18c3-18c9",  # GH200
    "2348": "20c3-20c9",  # GH200L
    "25b6": "159d-159f 1600-160b 1646-1651 1655-1657 2209-220a",  # A16
    "26b1": "1708-171d 1728-172e 21fa",  # RTX6000-Ada
    "26b2": "1821-182e 1835-1838 21fc",  # RTX5000-Ada
    "26b3": "1958-196d 1978-197e 21fb",  # RTX5880-Ada
    "26b5": "176d-1782 178d-1793 21fd",  # L40
    "26b8": "174e-175f 1768-176c 21ff",  # L40G
    "26b9": "1889-189e 18ab-18b1 21fe",  # L40S
    "26ba": "1909-191e 192b-1931 2200",  # L20
    "27b6": "1938-1949 1952-1956 2202",  # L2
    "27b8": "172f-1740 1749-174d 2201",  # L4
    "2901": "21d8-21dd 21ea",  # B200X
    "2941": "20cc-20d2",  # GB200
    "2bb5": "2160-21a5 21f8-21f9",  # RTX Pro 6000 Blackwell DC
    "2bb9": "2233-2235 2243-2245 226c-226e",  # RTX 6000D
    "3182": "22cc-22d2",  # B300X
}


def is_vgpu(card: PciCard) -> bool:
    if not card["subsystem"]:
        return False
    for span in VGPU_SUBSYSTEMS.get(card["pci_device"], "").split():
        first, _dash, last = span.partition("-")
        if int(first, 16) <= int(card["subsystem"], 16) <= int(last or first, 16):
            return True
    return False

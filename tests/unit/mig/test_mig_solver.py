from collections import Counter
from itertools import combinations, product

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import mig_placements
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.mig_catalogue import profiles_of
from hypothesis import given
from hypothesis import strategies as st

PRODUCTS = {
    "NVIDIA A30": "1g.6gb 2g.12gb",
    "NVIDIA A100-SXM4-40GB": "1g.5gb 2g.10gb 3g.20gb",
    "NVIDIA A100 80GB PCIe": "1g.10gb 2g.20gb 3g.40gb",
    "NVIDIA H100 80GB HBM3": "1g.10gb 2g.20gb 3g.40gb",
    "NVIDIA H100 PCIe": "1g.10gb 2g.20gb 3g.40gb",
    "NVIDIA H100 NVL": "1g.12gb 2g.24gb 3g.47gb",
    "NVIDIA H200": "1g.18gb 2g.35gb 3g.71gb",
    "NVIDIA H200 NVL": "1g.18gb 2g.35gb 3g.71gb",
    "NVIDIA GH200 480GB": "1g.12gb 2g.24gb 3g.48gb",
    "NVIDIA GH200 144G HBM3e": "1g.18gb 2g.36gb 3g.72gb",
    "NVIDIA B200": "1g.23gb 2g.45gb 3g.90gb",
    "NVIDIA GB200": "1g.23gb 2g.47gb 3g.93gb",
    "NVIDIA B300 SXM6 AC": "1g.34gb 2g.67gb 3g.135gb",
    "NVIDIA GB300": "1g.35gb 2g.70gb 3g.139gb",
    "NVIDIA RTX PRO 6000 Blackwell Server Edition": "1g.24gb 2g.48gb",
}


def fits_by_brute_force(layout, profiles):
    if any(count > profiles[name].most for name, count in layout.items()):
        return False
    for starts in product(*(combinations(profiles[name].starts, count) for name, count in layout.items())):
        units = [
            unit
            for name, chosen in zip(layout, starts, strict=True)
            for start in chosen
            for unit in range(start, start + profiles[name].size)
        ]
        if len(units) == len(set(units)):
            return True
    return False


@pytest.mark.parametrize(
    "card", ["NVIDIA A30", "NVIDIA A100-SXM4-40GB", "NVIDIA RTX PRO 6000 Blackwell Server Edition"]
)
@given(data=st.data())
def test_a_layout_is_placed_exactly_when_brute_force_can_place_it(card, data):
    profiles = {profile.name: profile for profile in profiles_of(card)}
    layout = Counter(data.draw(st.lists(st.sampled_from(list(profiles)), min_size=1, max_size=7)))
    if not fits_by_brute_force(layout, profiles):
        with pytest.raises(AnsibleFilterError, match="cannot fit"):
            mig_placements(layout, card)
        return
    placed = mig_placements(layout, card)
    units = [unit for each in placed for unit in range(each["start"], each["start"] + each["size"])]
    assert Counter(each["profile"] for each in placed) == layout
    assert len(units) == len(set(units))
    assert all(
        each["start"] in profiles[each["profile"]].starts and each["size"] == profiles[each["profile"]].size
        for each in placed
    )


@pytest.mark.parametrize(("card", "names"), PRODUCTS.items())
def test_balanced_on_every_model(card, names):
    assert sorted(each["profile"] for each in mig_placements("all-balanced", card)) == [
        names.split()[0],
        *names.split(),
    ]


@pytest.mark.parametrize(
    ("layout", "card", "expected"),
    [
        ("all-1g.10gb", "NVIDIA A100-SXM4-40GB", [("1g.10gb", start, 2) for start in (0, 2, 4, 6)]),
        ("all-1g.10gb", "NVIDIA A100-SXM4-80GB", [("1g.10gb", start, 1) for start in range(7)]),
        (" ALL-1g.10GB.me ", "NVIDIA H100 80GB HBM3", [("1g.10gb+me", 0, 1)]),
        ({"4g.20gb": "1", "3g.20gb": 1, "1g.5gb": 0}, "A100-PCIE-40GB", [("4g.20gb", 0, 4), ("3g.20gb", 4, 4)]),
        ("all-2g.48gb-me", "NVIDIA RTX PRO 6000", [("2g.48gb-me", 0, 6), ("2g.48gb-me", 6, 6)]),
        ("all-disabled", "NVIDIA A30", []),
    ],
)
def test_placements(layout, card, expected):
    assert [tuple(each.values()) for each in mig_placements(layout, card)] == expected


@pytest.mark.parametrize(
    ("layout", "card", "cause"),
    [
        ({"3g.20gb": 2, "1g.5gb": 1}, "NVIDIA A100-SXM4-40GB", "cannot fit"),
        ({"1g.5gb": 1}, "NVIDIA A100-SXM4-80GB", r"not a profile of this card. Choose from 1g.10gb \(up to 7\)"),
        ({"1g.5gb": 10**9}, "NVIDIA A100-SXM4-40GB", "whole number"),
        ({"1g.5gb": -1}, "NVIDIA A100-SXM4-40GB", "whole number"),
        ("all-balanced", "Tesla T4", "No MIG profiles are known"),
        ("all-balanced", "NVIDIA RTX A3000", "No MIG profiles are known"),
    ],
)
def test_refusals(layout, card, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        mig_placements(layout, card)

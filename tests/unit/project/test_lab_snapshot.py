import time

import pytest

from lab import fleet, layout, snapshot
from lab.build import Built

NODES = fleet.load(fleet.DEFAULT_FLEET)


def location(nodes=NODES, layer="one"):
    return snapshot.location(nodes, Built(layout.CACHE, {"control": [layout.CACHE / layer]}, {}, {}))


@pytest.mark.parametrize(
    "source",
    [
        "lab/form.yml",
        "plugins/action/kubeadm_step.py",
        "roles/kubeadm_cluster/tasks/main.yml",
        "inventory/group_vars/lab.yml",
    ],
)
def test_an_edit_to_what_forms_the_cluster_has_it_formed_again(source, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "PROJECT", tmp_path)
    file = tmp_path / source
    file.parent.mkdir(parents=True)
    file.write_text("before")
    before = location()
    assert location() == before
    file.write_text("after")
    assert location() != before


def test_so_do_other_nodes_other_builds_and_another_month(monkeypatch):
    seen = {location(), location(NODES[:2]), location(layer="two")}
    monkeypatch.setattr(time, "strftime", lambda _format: "1999-01")
    assert len({*seen, location()}) == 4

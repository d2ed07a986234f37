"""An inventory that discovery writes from a bare list of the provisioned lab's hosts."""

import pytest
import yaml
from support.playbooks import play

from lab import fleet, layout

pytestmark = pytest.mark.core


def test_it_validates_and_site_changes_nothing(provisioned_once, tmp_path):
    hosts = {node.name: {"ansible_port": node.ssh_port} for node in fleet.load(fleet.DEFAULT_FLEET)}
    variables = yaml.safe_load((layout.PROJECT / "inventory/group_vars/lab.yml").read_text())
    (tmp_path / "bare.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts, "vars": variables}}))
    outside = {"inventory": False, "cwd": tmp_path}

    found = play("gpufleet.cluster.discover", "-i", "bare.yml", gpu_discover_output="found.yml", **outside).passed()

    assert "control: left out: it has no NVIDIA GPU" in found.output
    a100 = yaml.safe_load((tmp_path / "found.yml").read_text())["gpu_nodes"]["children"]["a100_sxm4_40gb_x2"]
    assert a100["vars"] == {"gpu_count": 2, "gpu_mig": "all-balanced", "gpu_replicas": {"1g.5gb": 2}}
    run = play("gpufleet.cluster.site", "-i", "found.yml", **outside).passed().changed_nothing()
    assert ("PLAN: nothing to change" in run.output, len(run.changed), run.errors) == (True, 3, {})

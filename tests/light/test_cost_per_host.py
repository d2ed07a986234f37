"""What each further host costs a real run, counted and not timed. `make bench` has the times."""

import subprocess
import sys

import pytest
from support.playbooks import Run

from benchmarks.cluster import GrowingFleet
from benchmarks.inventory import Inventory
from benchmarks.scale import T4_HOSTS
from lab import layout

HOSTS = 10
SURVEY = "ansible_collections.gpufleet.cluster.plugins.action.gpu_survey"


@pytest.fixture(scope="module")
def inventory(cluster, tmp_path_factory):
    fleet = GrowingFleet(cluster)
    fleet.grow_to(HOSTS)
    return Inventory(fleet, tmp_path_factory.mktemp("inventory"))


@pytest.mark.parametrize("playbook", ["site", "validate"])
def test_with_nothing_to_change_a_further_host_has_one_task_with_no_result(inventory, playbook):
    _cost, output = inventory.run(f"gpufleet.cluster.{playbook}", "-v")
    assert sorted(Run(0, output).tasks.values())[:-1] == [1] * (HOSTS - 1)
    assert output.count('=> {"changed": false}') >= HOSTS


def test_the_task_that_every_host_runs_does_not_import_the_cluster_s_client():
    program = f"import sys, {SURVEY}; assert not {{'kubernetes', 'celpy'}} & sys.modules.keys()"
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], cwd=layout.PROJECT / "collections", check=True)


def test_a_roll_costs_the_other_hosts_no_task_and_reads_no_more_in_a_larger_fleet(inventory):
    small = inventory.roll_one_node(T4_HOSTS[0])
    inventory.fleet.grow_to(3 * HOSTS)
    large = inventory.roll_one_node(T4_HOSTS[1])
    assert sorted(Run(0, large.output).tasks.values())[:-2] == [1] * (3 * HOSTS - 2)
    # One list of all Nodes or of the plugin's pods would add over 200 kB. Polls add a few.
    assert large.bytes_read - small.bytes_read < 150_000

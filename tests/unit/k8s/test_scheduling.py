"""A DaemonSet and a job are placed by one reading of selectors and taints."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.daemon_placement import (
    unmet_labels,
    untolerated_taints,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.scheduling import read_constraints
from support.workloads import affinity, node

ZONE_A, ZONE_B = ({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab")


@pytest.mark.parametrize(
    ("spec", "unmet"),
    [
        ({"nodeSelector": None, "affinity": None}, []),
        ({"nodeSelector": {"zone": "b"}}, ["zone=b"]),
        ({"affinity": affinity(ZONE_B, ZONE_A)}, []),
        ({"affinity": affinity({}, ZONE_B)}, ["zone=b"]),
        ({"affinity": affinity({})}, ["of an empty affinity term, which no node has"]),
    ],
)
def test_a_daemonset_and_a_job_select_the_same_nodes(spec, unmet):
    in_zone_a = node(labels={"zone": "a"})
    assert unmet_labels(spec, in_zone_a) == unmet
    assert bool(read_constraints(spec).obstacle(in_zone_a)) == bool(unmet)


def test_a_cordon_keeps_a_job_off_and_not_a_daemonset():
    cordoned = node(unschedulable=True, taints=[{"key": "team", "value": "a", "effect": "NoSchedule"}])
    assert untolerated_taints({}, cordoned) == ["team:NoSchedule"]
    assert read_constraints({}).obstacle(cordoned) == "cordoned"

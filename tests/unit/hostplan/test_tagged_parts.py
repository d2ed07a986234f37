"""Under site.yml's tags, a part that is left out is planned only where another would undo it."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.node_plan import survey_node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.device_list import device_list_of
from support.cases import intent

from benchmarks.hosts import survey_of

A100, T4 = 1, 4
OTHER_DRIVER = {"nvidia_driver_modules": "open"}


def tagged(kind, tag, **variables):
    return survey_node("node1", survey_of(kind)["facts"], intent(**variables), [tag], {}, adds_needed_parts=True)


@pytest.mark.parametrize(
    ("kind", "tag", "variables", "parts"),
    [
        (A100, "driver", {"gpu_mig": "all-1g.5gb", "gpu_replicas": 2}, ["driver"]),
        (A100, "mig", {"gpu_mig": "all-1g.5gb"}, ["mig", "plugin"]),
        (T4, "toolkit", {"gpu_isolation": True}, ["toolkit", "plugin"]),
        (
            A100,
            "driver",
            {**OTHER_DRIVER, "gpu_mig": {"2g.10gb": 1, "1g.5gb": 2, "3g.20gb": 1}},
            ["driver", "mig", "plugin"],
        ),
    ],
)
def test_the_parts_that_a_tag_brings_along(kind, tag, variables, parts):
    survey = tagged(kind, tag, **variables)
    assert (survey["parts"], survey["refusals"]) == (parts, {})


def test_a_driver_s_reload_brings_in_no_new_mig_layout():
    assert "Add the tag mig" in tagged(A100, "driver", **OTHER_DRIVER, gpu_mig="all-1g.5gb")["refusals"]["mig"]


def test_the_plugin_does_not_run_ahead_of_a_toolkit_that_is_left_out():
    """With volume mounts and a toolkit that ignores them, jobs would start with no GPU."""
    assert device_list_of(tagged(T4, "plugin", gpu_isolation=True)["config"]) is None

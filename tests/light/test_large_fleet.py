"""What a plan and a validation ask of a real API server as the fleet grows."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.client import Kube
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.summary import summarise
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.validation import validate
from support.runs import plan_of

from benchmarks.cluster import GrowingFleet
from benchmarks.hosts import settings_of, survey_of

# Within one page of each list.
SMALL, LARGE = 10, 100


class CountingKube(Kube):
    calls = 0

    def text(self, method, path, body=None, retry=True, **query):
        self.calls += 1
        return super().text(method, path, body, retry, **query)


@pytest.fixture(scope="module")
def runs(cluster):
    """By case and size: the result, and the calls that it took."""
    fleet, found = GrowingFleet(cluster), {}

    def note(case, work):
        kube = CountingKube(str(cluster.kubeconfig), None)
        found[case, size] = work(kube), kube.calls

    for size in (SMALL, LARGE):
        fleet.grow_to(size)
        changed = [survey_of(number, is_changed=True) for number in range(size)]
        note("validation", lambda kube: summarise(validate(kube, settings_of(False), fleet.surveys, False), {}))
        note("no change", lambda kube: plan_of("site", fleet.surveys, settings_of(False), kube))
        note("drain", lambda kube, changed=changed: plan_of("site", changed, settings_of(True), kube))
        note("upgrade", lambda kube: plan_of("site", fleet.surveys, settings_of(True), kube))
    return found


@pytest.mark.parametrize("case", ["validation", "no change", "drain", "upgrade"])
def test_more_nodes_take_no_more_calls(runs, case):
    assert runs[case, LARGE][1] == runs[case, SMALL][1]


def test_a_sound_fleet_passes_and_needs_nothing(runs):
    result, plan = runs["validation", LARGE][0], runs["no change", LARGE][0]
    assert (len(result["passed"]), result["findings"], plan.has_work) == (LARGE, [], False)


def test_each_node_is_drained_of_its_own_job(runs):
    drains = {host: turn.lines[0].partition(";")[0] for host, turn in runs["drain", LARGE][0].turns.items()}
    assert drains == {host: f"cordon, and evict default/job-{host}" for host in runs["validation", LARGE][0]["passed"]}


def test_an_upgrade_needs_consent_on_just_the_nodes_with_mps_jobs(runs):
    with_mps = [row["host"] for row in runs["validation", LARGE][0]["nodes"] if row["sharing"].startswith("mps")]
    assert with_mps
    assert [host for host, _reason in runs["upgrade", LARGE][0].unconsented] == with_mps

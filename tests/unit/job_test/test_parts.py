"""Which GPUs are free, which port is at fault, and what is slower than before."""

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._burn_in.perftest import gid_index, reading_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.disruption import NO_USE, CardUse
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.job_condition import slower_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.pods import check_settings, reading_in
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.rails import plan_rails, rail_findings
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.rounds import run_rounds
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.job_test.seats import Request, seat_of
from support.cases import settings, survey, working_facts
from support.job_pods import Machine, Machines
from support.rdma import with_cards

GPU, MIG = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb"
JOB = {"metadata": {"name": "job", "namespace": "ml"}, "spec": {"containers": [{"resources": {"limits": {GPU: 1}}}]}}
PERFTEST = """ #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 65536      1402301          0.00               367.59 \t\t   0.701123
"""


def node(offers, labels=None, name="n", **spec):
    addresses = [{"type": "InternalIP", "address": f"192.0.2.{name[1:]}"}]
    status = {"capacity": dict(offers), "allocatable": dict(offers), "addresses": addresses}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("offers", "labels", "requests"),
    [
        ({GPU: 8}, {}, [Request(GPU, 8)]),
        ({GPU: 8}, {f"{GPU}.count": "2", f"{GPU}.replicas": "4"}, [Request(GPU, 1, is_shared=True)] * 2),
        ({GPU: 1, MIG: 2}, {}, [Request(GPU, 1), *[Request(MIG, 1, is_mig=True)] * 2]),
        ({GPU: 2}, {f"{GPU}.product": "A100-MIG-3g.20gb"}, [Request(GPU, 1, is_mig=True)] * 2),
    ],
)
def test_the_pods_cover_every_card(offers, labels, requests):
    seat = seat_of(node({**offers, "rdma/ib": 63, "rdma/gone": 0, "example.com/fib": 1}, labels), [], NO_USE, None)
    assert (seat.requests, seat.rdma) == (requests, ["rdma/ib"])


def test_a_node_that_is_not_wholly_free_is_left():
    sick = node({GPU: 8})
    sick["status"]["allocatable"][GPU] = 7
    seats = [
        seat_of(node({GPU: 8}), [JOB], NO_USE, None),
        seat_of(node({GPU: 8}), [], CardUse(strangers=("python (pid 7)",)), None),
        seat_of(node({GPU: 8}, unschedulable=True), [], NO_USE, None),
        seat_of(sick, [], NO_USE, None),
    ]
    assert [seat.why_not for seat in seats] == [
        "its GPUs are in use by ml/job",
        "its GPUs are in use by python (pid 7)",
        "it is cordoned",
        "some of its GPUs are unhealthy",
    ]


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"gpu_job_test_image": ""}, "gpu_job_test_image"),
        ({"gpu_job_test_seconds": "0"}, "gpu_job_test_seconds"),
        ({"gpu_job_test_timeout": 5}, "gpu_job_test_timeout"),
        ({"gpu_job_test_pod": {"hostNetwork": True}}, "metadata and spec"),
        ({"gpu_job_test_pod": {"spec": {"nodeName": "a"}}}, "spec.nodeName"),
    ],
)
def test_a_bad_setting_is_named(variables, name):
    with pytest.raises(GpuError, match=name):
        check_settings(settings(**{"gpu_job_test_image": "torch", **variables}))


def test_a_pod_with_no_report_has_crashed_and_shows_no_credential():
    stop = reading_in({"exitCode": 1, "reason": "Error", "message": "HF_TOKEN=abcd1234 python3: not found"})["stop"]
    assert stop == {"kind": "crash", "message": "Error (status 1) HF_TOKEN=WITHHELD python3: not found"}


def rail_jobs(*changes):
    machines = Machines({f"n{number}": Machine(**each) for number, each in enumerate(changes)})
    surveys = [survey(with_cards(working_facts("2330")), name) for name in machines.by_node]
    nodes = {name: node({GPU: 8}, name=name) for name in machines.by_node}
    return plan_rails(run_rounds(machines.seats, machines, on_cpu=False), surveys, nodes)


def test_a_suspect_s_ports_are_measured_against_its_sound_partner_s():
    ((suspect, job),) = rail_jobs({"between": 100}, {}, {}, {}).items()
    assert (suspect, job["partner"], job["address"], job["ports"]) == (
        "n0",
        "n2",
        "192.0.2.2",
        ["mlx5_0/1", "mlx5_1/1"],
    )
    readings = [reading_of("mlx5_0/1", PERFTEST), reading_of("mlx5_1/1", PERFTEST.replace("367.59", "91.20"))]
    assert [(found.id, found.message) for found in rail_findings(job, readings)] == [
        ("job.rail", "the port mlx5_1/1 sends 91.2 Gb/s to n2, where 320 pass")
    ]
    readings[1] = reading_of("mlx5_1/1", " Port number 1 state is Down\n")
    assert "from the port mlx5_1/1 to n2: Port number 1 state is Down" in next(rail_findings(job, readings)).message


def test_with_no_sound_partner_each_port_sends_to_itself():
    jobs = rail_jobs({"between": 100}, {})
    assert [(job["partner"], job["address"]) for job in jobs.values()] == [(None, "127.0.0.1")] * 2


def test_roce_takes_its_routable_ipv4_address(tmp_path):
    link_local, mapped = "fe80:0000:0000:0000:0000:0000:0000:0001", "0000:0000:0000:0000:0000:ffff:0a0c:0015"
    for folder in ("gids", "gid_attrs/types"):
        (tmp_path / folder).mkdir(parents=True)
    for index, gid in enumerate((link_local, link_local, mapped, mapped)):
        (tmp_path / f"gids/{index}").write_text(gid)
        (tmp_path / f"gid_attrs/types/{index}").write_text("RoCE v2" if index % 2 else "IB/RoCE v1")
    (tmp_path / "link_layer").write_text("Ethernet")
    assert gid_index(tmp_path) == "3"
    (tmp_path / "link_layer").write_text("InfiniBand")
    assert gid_index(tmp_path) is None


def test_only_a_figure_of_the_same_hardware_is_held_against_the_one_before():
    before, after = {"a": 100, "b": 100, "gone": 100}, {"a": 90, "b": 80, "new": 1}
    assert [(found.id, found.found) for found in slower_findings(before, after, 0.85)] == [
        ("job.slower-than-before", 80)
    ]

"""maintain.yml, and a roll that waits for a job."""

import pytest
from support.cluster import A100, GTX, T4, apply, boot_id, cordoned, get, job_spec, offers, on, run_job, running_jobs
from support.playbooks import Run, kill_in, play, read_until, started

from lab.cluster import kubectl
from lab.process import wait_until

pytestmark = pytest.mark.usefixtures("provisioned")

MAINTAIN = "gpufleet.cluster.maintain"
REBOOT = {"gpu_maintenance": "reboot", "gpu_allow_disruption": True}
TRAINING = {"training.kubeflow.org/job-name": "train"}


def test_a_job_that_allows_no_retry_ends_by_itself_and_the_mig_change_follows():
    spec = {**job_spec(A100, "mig-1g.5gb"), "restartPolicy": "Never"}
    spec["containers"][0]["command"] = ["gpu-job", "20"]
    job = {"backoffLimit": 0, "template": {"spec": spec}}
    apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "thesis"}, "spec": job})
    wait_until(lambda: "GPU 0" in kubectl("logs", "job/thesis"), "the job to start", 60)
    process = on(A100, "pgrep -f 'gpu-jo[b] 20'")
    on(A100, f"kill -STOP {process}")  # so that it lasts until the roll waits for it
    change = {"hosts": {A100: {"gpu_mig": "all-3g.20gb", "gpu_replicas": 1}}}
    with started("site.yml", "-l", A100, gpu_drain="wait", gpu_allow_disruption=True, **change) as run:
        read_until(run, "cordoned, and waiting for default/thesis-")
        assert (cordoned(), "mig-1g.5gb" in offers(A100)) == ([A100], True)
        on(A100, f"kill -CONT {process}")
        output, _ = run.communicate()
    status = get("job", "thesis")["status"]
    kubectl("delete", "job", "thesis")
    Run(run.returncode, output).passed()
    assert (status.get("succeeded"), status.get("failed")) == (1, None)
    assert (list(offers(A100)), cordoned()) == (["mig-3g.20gb"], [])


def test_a_reboot_of_the_nodes_that_need_it_is_finished_after_a_kill_at_each_stage():
    run_job("job", A100, "mig-1g.5gb")
    run_job("bystander", GTX)
    on(A100, "touch /run/reboot-required")
    boots, offered = {node: boot_id(node) for node in (A100, T4, GTX)}, offers(A100)
    reboot = {"gpu_maintenance": "reboot", "gpu_maintenance_if_needed": True}
    play(MAINTAIN, **reboot).failed("gpu-a100: the run would reboot; evict").changed_nothing()
    assert "reboot, as /run/reboot-required exists" in play(MAINTAIN, "--check", **reboot).failed().plan
    stages = {
        "Free the GPUs": cordoned,
        "Reboot": lambda: boot_id(A100) != boots[A100],
        "Validate the node": lambda: True,
    }
    for task, once in stages.items():
        kill_in(task, MAINTAIN, once=once, gpu_allow_disruption=True, **reboot)
        wait_until(lambda: on(A100, "systemctl is-active kubelet"), "the node to be up")
    play(MAINTAIN, **reboot).passed()
    assert [node for node in boots if boot_id(node) != boots[node]] == [A100]
    assert (offers(A100), cordoned(), running_jobs()) == (offered, [], ["bystander"])


def test_a_rolling_reboot_brings_each_node_back_with_its_gpus():
    before = {node: (boot_id(node), offers(node)) for node in (A100, T4)}
    play(MAINTAIN, "-l", f"{A100},{T4}", gpu_maintenance="reboot", gpu_allow_disruption=True).passed()
    for node, (boot, offered) in before.items():
        assert boot_id(node) != boot
        assert offers(node) == offered
    assert cordoned() == []


def start_training():
    """Two workers, and a launcher with no GPU on the third node. Each of their Jobs has a retry for each pod."""
    apart = {"labelSelector": {"matchLabels": TRAINING}, "topologyKey": "kubernetes.io/hostname"}
    spec = {**job_spec(), "restartPolicy": "Never"}
    workers = spec | {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}
    launcher = {**job_spec(A100, count=0), "restartPolicy": "Never"}
    for name, pods, pod in (("workers", 2, workers), ("launcher", 1, launcher)):
        pod["containers"][0]["command"] = ["sleep", "3600"]  # gpu-job needs a GPU, and counts an eviction as success
        job = {"completionMode": "Indexed", "completions": pods, "parallelism": pods, "backoffLimit": pods}
        job["template"] = {"metadata": {"labels": TRAINING}, "spec": pod}
        apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": job})
    wait_until(lambda: len(running_jobs()) == 3, "the job to start", 90)


def failed_pods():
    return {job["metadata"]["name"]: job["status"].get("failed", 0) for job in get("jobs")["items"]}


def test_a_job_on_three_nodes_is_interrupted_once_by_a_reboot_and_not_at_all_if_it_may_end():
    boots = {node: boot_id(node) for node in (A100, T4, GTX)}
    start_training()
    pods = running_jobs()
    play(MAINTAIN, gpu_drain="idle-only", **REBOOT).failed("it runs default/launcher").changed_nothing()
    play(MAINTAIN, gpu_drain="wait", gpu_drain_timeout=3, **REBOOT).failed("did not end in 3 s")
    assert (running_jobs(), cordoned(), {node: boot_id(node) for node in boots}) == (pods, [], boots)

    assert "take one turn together, and it is evicted once" in play(MAINTAIN, **REBOOT).passed().text
    wait_until(lambda: len(running_jobs()) == 3, "the job to run again", 90)
    assert failed_pods() == {"workers": 2, "launcher": 1}
    assert not [node for node in boots if boot_id(node) == boots[node]]

    boots = {node: boot_id(node) for node in boots}
    with started(MAINTAIN, "-l", A100, gpu_drain="wait", **REBOOT) as run:
        read_until(run, "cordoned, and waiting for default/launcher")
        assert failed_pods() == {"workers": 2, "launcher": 1}
        kubectl("delete", "jobs", "--all")
        output, _ = run.communicate()
    Run(run.returncode, output).passed()
    assert ([node for node in boots if boot_id(node) != boots[node]], cordoned()) == ([A100], [])

"""gpu_fit against the real kube-scheduler, on random claims. The cases share one cluster, each on its own nodes."""

import os
import random
from collections import Counter

from ansible_collections.gpufleet.cluster.plugins.filter.fit import gpu_fit
from support.claims import CLASSES, claim, claiming_pod, devices, request, resource_slice
from support.workloads import node

from lab.light import NODES, PODS
from lab.process import wait_until

FIRST_SEED = int(os.environ.get("FIT_SEED", "0"))
CASES = 80
API = "/apis/resource.k8s.io/v1"
OWN = "device.attributes['gpu.nvidia.com']"
SELECTORS = {
    "gpu.nvidia.com": [
        f"{OWN}.productName.lowerAscii().matches('a100')",
        "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('24Gi')) >= 0",
        "device.capacity['gpu.nvidia.com'].memory.isLessThan(quantity('45Gi'))",
        f"{OWN}.cudaComputeCapability.isGreaterThan(semver('8.0.0'))",
        f"cel.bind(gpu, {OWN}, gpu.type == 'gpu')",  # beyond the library
    ],
    "mig.nvidia.com": [f"{OWN}.profile == '1g.5gb'", f"{OWN}.profile in ['2g.10gb', '3g.20gb']"],
}
CARDS = ["T4", "L40S", "A100", ["1g.5gb", "1g.5gb", "3g.20gb"], ["2g.10gb", "2g.10gb", "1g.5gb"]]


def random_request(dice, number):
    device_class = dice.choice(["gpu.nvidia.com", "gpu.nvidia.com", "mig.nvidia.com"])
    selectors = dice.sample(SELECTORS[device_class], dice.choice([0, 0, 1]))
    return request(device_class, dice.choice([1, 1, 2]), *selectors, name=f"r{number}")


def random_pods(dice, name, count):
    """With their claims, which the controller-manager would make from a template."""
    objects = []
    for number in range(count):
        requests = [random_request(dice, index) for index in range(dice.choice([1, 1, 2]))]
        pod = claiming_pod(f"{name}-{number}", claim=f"{name}-{number}", nodeSelector={"case": name.partition(".")[0]})
        wanted = claim(f"{name}-{number}", *requests)
        if all(each["exactly"]["deviceClassName"] == "mig.nvidia.com" for each in requests) and dice.random() < 0.7:
            wanted["spec"]["devices"]["constraints"] = [{"matchAttribute": "gpu.nvidia.com/parentUUID"}]
        objects += [wanted, pod]
    return objects


def submit(cluster, objects):
    """Return whether each pod got a node, by its name."""
    claims, pods = ([item for item in objects if item["kind"] == kind] for kind in ("ResourceClaim", "Pod"))
    cluster.create(f"{API}/namespaces/default/resourceclaims", claims)
    cluster.create(PODS, pods)
    names, answers = {pod["metadata"]["name"] for pod in pods}, []

    def is_settled():
        listed = [pod for pod in cluster.items(PODS) if pod["metadata"]["name"] in names]
        answers.append({pod["metadata"]["name"]: "nodeName" in pod["spec"] for pod in listed})
        # A pod may be refused at first, before the scheduler has seen its claim.
        is_steady = len(answers) > 15 and answers[-15] == answers[-1]
        return is_steady and all(pod["status"].get("conditions") for pod in listed)

    wait_until(is_settled, "the scheduler", 120)
    return answers[-1]


def test_fit_agrees_with_the_scheduler_or_says_why_it_cannot_know(cluster):
    dice = {f"c{seed}": random.Random(seed) for seed in range(FIRST_SEED, FIRST_SEED + CASES)}
    nodes = {case: [f"{case}-n{number}" for number in range(dice[case].randint(1, 2))] for case in dice}
    cluster.create(f"{API}/deviceclasses", CLASSES)
    cluster.create(NODES, [node(name, 0, {"case": case}) for case in dice for name in nodes[case]])
    slices = [
        resource_slice(name, devices(*dice[case].choices(CARDS, k=dice[case].randint(2, 5))))
        for case in dice
        for name in nodes[case]
    ]
    cluster.create(f"{API}/resourceslices", slices)
    submit(
        cluster, [item for case in dice for item in random_pods(dice[case], f"{case}.old", dice[case].randint(0, 1))]
    )
    for pod in cluster.items(PODS):
        if "nodeName" not in pod["spec"]:
            cluster.call("DELETE", f"{PODS}/{pod['metadata']['name']}")

    held = [{**item, "kind": "ResourceClaim"} for item in cluster.items(f"{API}/resourceclaims")]
    all_nodes, running = cluster.items(NODES), cluster.items(PODS)
    manifests = {case: random_pods(dice[case], f"{case}.new", dice[case].choice([1, 1, 2, 3])) for case in dice}
    verdicts = {}
    for case, manifest in manifests.items():
        own_slices = [item for item in slices if item["spec"]["nodeName"] in nodes[case]]
        own_nodes = [item for item in all_nodes if item["metadata"]["name"] in nodes[case]]
        verdicts[case] = gpu_fit(manifest, own_nodes, running, [*CLASSES, *own_slices, *held])
    placed = submit(cluster, [item for manifest in manifests.values() for item in manifest])

    outcomes = Counter()
    for case, verdict in verdicts.items():
        has_run = all(is_placed for name, is_placed in placed.items() if name.startswith(f"{case}."))
        if verdict["unknown"]:
            assert "cel.bind" in verdict["reason"] or "a constraint binds" in verdict["reason"], case
            outcomes["unknown"] += 1
        elif verdict["depends_on_order"]:
            outcomes["depends"] += 1
        else:
            assert verdict["fits"] == has_run, (case, verdict["reason"], manifests[case])
            outcomes[has_run] += 1
    assert min(outcomes[True], outcomes[False]) >= CASES // 5, outcomes

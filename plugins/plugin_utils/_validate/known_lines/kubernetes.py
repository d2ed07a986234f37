"""What any of the programs says of the cluster or the node around it. NFD's faults are nearly all of this kind."""

from __future__ import annotations

from .entry import Circumstances, KnownLine


def use_own_architecture(circumstances: Circumstances) -> str:
    return f"Use a build of {circumstances.image or 'the image'} for the node's CPU. A mirror may hold only amd64."


LINES = (
    KnownLine(
        "nfd-crds",
        r"could not find the requested resource \(\w+ nodefeature|no matches for kind \WNodeFeature",
        "the cluster lacks NFD's custom resource definitions, which Helm does not add at an upgrade",
        "Apply the CRDs of the NFD version that runs, from the crds folder of its chart.",
    ),
    KnownLine(
        "nfd-master-away",
        r"failed to connect to \W*\S*(nfd|node-feature-discovery)-master|dial tcp \S+:8080: "
        r"|failed to connect: context deadline exceeded",
        "NFD's worker cannot reach NFD's master",
        "Check that the master's pod is ready, that both have one version, and that pods on this node reach Services. "
        "From 0.14 on, NFD needs no such connection.",
    ),
    KnownLine(
        "nfd-config-invalid",
        r"failed to parse (config file|-options|\S+ source config): ",
        "NFD's worker cannot read its config",
        "Correct the chart's worker.config, where the quoted error points.",
    ),
    KnownLine(
        "forbidden",
        r"is forbidden: User \W*system:serviceaccount:\S+ cannot (?P<verb>\w+) resource \W*(?P<resource>[\w/]+)",
        "the pod's service account may not {verb} {resource}",
        "Give it that right in its Role or ClusterRole. Installing the chart of the image's version does so.",
    ),
    KnownLine(
        "api-away",
        r"dial tcp \S+:6?443:? (i/o timeout|connect: (no route to host|connection refused|network is unreachable))",
        "the pod cannot reach the API server",
        "Check kube-proxy, the network plugin and the firewall on the node, and any NetworkPolicy in the namespace.",
    ),
    KnownLine(
        "features-folder",
        r"features\.d\S*: (permission denied|read-only file system)",
        "the program cannot use NFD's folder of feature files on the node",
        "Make /etc/kubernetes/node-feature-discovery/features.d writable. Under SELinux, make the container "
        "privileged.",
    ),
    KnownLine(
        "port-taken",
        r"listen tcp \S*:(?P<port>\d+): bind: address already in use",
        "another program on the node already listens on port {port}",
        "Stop the other program, often a second copy of this one, or give this one another port.",
    ),
    KnownLine(
        "wrong-architecture",
        r"exec format error",
        "the image is built for another kind of CPU than the node's",
        use_own_architecture,
    ),
    KnownLine(
        "image-too-old-for-program",
        r"version \WGLIBC_[\d.]+\W not found",
        "a program or library in the container needs a newer C library than the image has",
        "Use a later release of the image. If the quoted file is one of the driver's, use the image's build for a "
        "newer system.",
    ),
    KnownLine(
        "old-cpu-model",
        r"CPU does not support x86-64-v\d",
        "the image needs CPU features that the node does not show",
        "If the node is a virtual machine, set its CPU type to host.",
    ),
    KnownLine(
        "volume-source-missing",
        r"MountVolume\.SetUp failed .*(?P<kind>configmap|secret) \W*(?P<name>[\w.-]+)\W* not found",
        "the pod mounts the {kind} {name}, which is not in its namespace",
        "Create it in the pod's namespace, or correct its name in the chart's values.",
    ),
    KnownLine(
        "host-path-missing",
        r"hostPath type check failed: (?P<path>\S+) is not a",
        "the pod mounts {path}, which the node does not have",
        "Correct the path in the chart's values, or install on the node what should be there.",
    ),
    KnownLine(
        "no-pod-network",
        r"failed to (setup|set up|create pod) network (for )?sandbox|cni plugin not initialized",
        "the network plugin gives the pod no network",
        "Fix the network plugin's pod on the node. If this began when the toolkit changed containerd's config, "
        "check the CNI's folders in that config.",
    ),
)

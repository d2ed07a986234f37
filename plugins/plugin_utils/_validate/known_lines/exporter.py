"""What dcgm-exporter says."""

from __future__ import annotations

from .entry import KnownLine

DROP_PROFILING = "take the DCGM_FI_PROF_ lines out of the exporter's list of metrics"

LINES = (
    KnownLine(
        "profiling-fails",
        r"Profiling module returned an unrecoverable error",
        "DCGM cannot read the card's profiling counters, which only one program can hold at a time",
        f"Stop any second exporter, host engine or profiler on the node, or {DROP_PROFILING}.",
    ),
    KnownLine(
        "profiling-unsupported",
        r"Profiling is not supported for this group|watching fields: .*module of DCGM that is not currently loaded",
        "the card has no profiling counters, and the exporter is asked for them",
        f"Upgrade the exporter, or {DROP_PROFILING}.",
    ),
    KnownLine(
        "exporter-unprivileged",
        r"Host engine is running as non-root|dcgm-exporter: Operation not permitted",
        "the exporter lacks the privilege to read the cards' counters",
        "Run its container as root, with the capability SYS_ADMIN.",
    ),
    KnownLine(
        "no-host-engine",
        r"Failed to connect to remote hostengine|Host engine connection invalid|error connecting to nv-hostengine",
        "the exporter cannot reach the DCGM host engine that it is told to use",
        "Check that the node's DCGM pod is ready, and that no NetworkPolicy or firewall blocks its port, 5555.",
    ),
    KnownLine(
        "metrics-list",
        r"Could not read metrics file|malformed (CSV record|configmap)|could not find (DCGM field|Prometheus metric)"
        r"|could not retrieve ConfigMap",
        "the exporter cannot read its list of metrics",
        "Correct the list, or its path. Each line needs a field that this version knows, a type and a help text.",
    ),
    KnownLine(
        "dcgm-cannot-start",
        r"Error starting nv-hostengine|DCGM initialization error|NVML doesn't exist on this system",
        "DCGM cannot start, most often as the container was given no driver",
        "Run the pod with the nvidia runtime class, and only on nodes where nvidia-smi works.",
        is_effect=True,
    ),
)

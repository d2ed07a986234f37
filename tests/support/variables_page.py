"""docs/variables.md, from the roles' argument specs."""

import json
from functools import cache
from pathlib import Path

import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.setting_types import FLEET_WIDE

PROJECT = Path(__file__).parents[2]
PAGES = sorted(path for files in ("*.md", "docs/*.md", "roles/*/README.md") for path in PROJECT.glob(files))
ROLES = (
    "gpu_node",
    "nvidia_driver",
    "nvidia_container_toolkit",
    "nvidia_mig",
    "gpu_rdma",
    "nvidia_device_plugin",
    "nvidia_dra_driver",
    "dcgm_exporter",
    "kubeadm_cluster",
    "gpu_validate",
    "gpu_fit",
)
INTRODUCTION = """# Variables

Put your GPU hosts in the group `gpu_nodes`. The group `control_plane` is optional: the collection borrows its
kubeconfig, or makes a [new cluster](new-cluster.md) on it. [Input](#input) says how values may be written, and the
[glossary](concepts.md#glossary) explains terms such as MIG (Multi-Instance GPU) and MPS (Multi-Process Service).

A variable whose scope is *host* may differ from host to host. One whose scope is *cluster* must have the same value on
all hosts, or the run is refused before any change. `make docs` writes this page from the roles' argument specs.
"""


@cache
def entry_point(role):
    return yaml.safe_load((PROJECT / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]


def options_of(role):
    return entry_point(role)["options"]


def variables():
    return {name: option for role in ROLES for name, option in options_of(role).items()}


def table(options):
    lines = ["| Variable | Default | Scope | Meaning |", "|---|---|---|---|"]
    for name, option in options.items():
        default = "`" + json.dumps(option["default"]).strip('"') + "`" if "default" in option else "unset"
        scope = "cluster" if name in FLEET_WIDE else "host"
        lines.append(f"| `{name}` | {default} | {scope} | {option['description']} |")
    return "\n".join(lines)


def page():
    sections = [f"## {'Shared' if role == 'gpu_node' else role}\n\n{table(options_of(role))}\n" for role in ROLES]
    return "\n".join([INTRODUCTION, *sections, Path(__file__).with_name("input_section.txt").read_text()])

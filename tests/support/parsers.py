"""Each parser that the project wrote, as a function of text and a scratch folder, with a sample that it reads."""

import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.environment import read_environment
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import parse_kernel_log
from ansible_collections.gpufleet.cluster.plugins.module_utils._mig import listings as smi_mig
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import apt_sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import Containerd, Docker, MicroK8s
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.command import Answer
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.query import query_numbers
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.xml_report import parse_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.manifest import parse_manifest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fit.verdict import judge
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan import containerd_toml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.documents import load_documents
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s.objects import amounts
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm.config import join_document
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.visible_devices import hidden_devices

from support.cases import bare_facts, settings, survey
from support.workloads import node

REPORT = """<?xml version="1.0" ?>
<nvidia_smi_log><driver_version>580.95.05</driver_version><gpu id="00000000:3B:00.0">
<product_name>A card</product_name><pci><pci_device_id>0x20B010DE</pci_device_id></pci>
<mig_mode><current_mig>Enabled</current_mig></mig_mode><fb_memory_usage><total>40960 MiB</total></fb_memory_usage>
<mig_devices><mig_device><gpu_instance_id>3</gpu_instance_id></mig_device></mig_devices>
<ecc_errors><volatile><dram_uncorrectable>2</dram_uncorrectable></volatile></ecc_errors>
<processes><process_info><pid>7</pid><process_name>train</process_name></process_info></processes>
</gpu></nvidia_smi_log>
"""
MIG_TABLES = """|   0  MIG 1g.5gb   19   7/7   4.75   No |
GPU  0 Profile ID 19 Placements: {0,1,2}:1
|   0  MIG 1g.5gb   19   13   6:1 |
|   0   13   MIG 1g.5gb   0   0   0:1 |
"""
KERNEL_LOG = """NVRM: loading NVIDIA UNIX x86_64 Kernel Module
NVRM: Xid (PCI:0000:3b:00 GPU-I:03): 79, pid=1
NVRM: GPU 0000:3b:00.0: RmInitAdapter failed!
"""
ONE_LINE = "deb [arch=amd64 signed-by=/k.gpg] http://example.com/debian bookworm main # note\n"
DEB822 = "# note\nTypes: deb\nURIs: http://example.com\nSuites: a b\nComponents: main\nSigned-By: /k.gpg\n\n"
ENVIRONMENT = """export CUDA_HOME="/no/cuda-12.8"; true
LD_LIBRARY_PATH=$CUDA_HOME/lib64${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}
CUDA_VISIBLE_DEVICES=0,1
"""
TOML = """version = 2
disabled_plugins = ["zfs"]
imports = []
[plugins."io.containerd.grpc.v1.cri".containerd]
default_runtime_name = "runc" # note
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {SystemdCgroup = true}
"""
PLUGIN_CONFIG = """kind: ConfigMap
data:
  any:
    version: v1
    flags: {migStrategy: none, plugin: {deviceListStrategy: [envvar]}}
    sharing: {timeSlicing: {renameByDefault: true, resources: [{name: nvidia.com/gpu, replicas: 4}]}}
"""
MIG_PARTED = """version: v1
mig-configs:
  custom:
    - {devices: [0], device-filter: 0x20B010DE, mig-enabled: true, mig-devices: {1g.5gb: 2, 3g.20gb: 1}}
"""
MANIFEST = (Path(__file__).parents[2] / "examples/pytorch-job.yml").read_text()
JOIN = "kubeadm join 192.0.2.1:6443 --token a.b --discovery-token-ca-cert-hash sha256:c"


def saved(text, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))
    return str(path)


def mig_tables(text, _folder):
    instances = [each for found in smi_mig.parse_instances(text, text).values() for each in found]
    return smi_mig.parse_profiles(text, text), [(each, each.is_whole) for each in instances]


def query(text, _folder):
    smi = SimpleNamespace(ask=lambda *_arguments: Answer(0, text))
    return {bus_id: float(value) for bus_id, value in query_numbers(smi, "compute_cap").items()}


def apt(suffix):
    def read(text, folder):
        (folder / suffix).mkdir(exist_ok=True)
        saved(text, folder / suffix / f"sources.list.d/site.{suffix}")
        sources = apt_sources.read_sources(folder / suffix)
        return [source[:4] for source in sources], apt_sources.find_faults(sources)

    return read


def environment(text, folder):
    saved(text, folder / "environment")
    return read_environment(folder)


def toml_edit(text, _folder):
    with suppress(GpuError):
        containerd_toml.for_kubernetes(text, True, "pause", {})
    return containerd_toml.without_nvidia(containerd_toml.with_nvidia(text, True, cdi=True), text)


def runtime(kind):
    def read(text, folder):
        found = kind()
        found.config = saved(text, folder / "config")
        return found.configured()

    return read


def imports(text, folder):
    found = Containerd()
    found.config = saved(text, folder / "runtime/config")
    return found.file_to_edit()


def planned(**variables):
    result = survey(bare_facts("20b0"), **variables)
    return json.dumps(result["capacity"] or result["refusals"])


def manifest(text, _folder):
    return judge(parse_manifest(load_documents(text)), [node()], [])[0]


PARSERS = {
    "report": (lambda text, _: parse_report(text), REPORT),
    "mig tables": (mig_tables, MIG_TABLES),
    "query": (query, "00000000:3B:00.0, 8.0\n"),
    "kernel log": (lambda text, _: parse_kernel_log(text), KERNEL_LOG),
    "one-line sources": (apt("list"), ONE_LINE),
    "deb822 sources": (apt("sources"), DEB822),
    "environment": (environment, ENVIRONMENT),
    "visible devices": (lambda text, _: [hidden_devices(text, 2, {"gpus": [{"uuid": "GPU-1"}]})], "0,GPU-1"),
    "toml edit": (toml_edit, TOML),
    "toml handlers": (runtime(MicroK8s), TOML),
    "toml imports": (imports, TOML),
    "daemon.json": (runtime(Docker), '{"runtimes": {"nvidia": {"path": "a"}}, "default-runtime": "nvidia"}'),
    "join command": (lambda text, _: join_document(settings(), "a", text, None), JOIN),
    "quantity": (lambda text, _: amounts({"cpu": text}), "1.5e2Gi"),
    "manifest": (manifest, MANIFEST),
    "plugin config": (lambda text, _: planned(nvidia_device_plugin_config=text), PLUGIN_CONFIG),
    "mig-parted": (
        lambda text, folder: planned(gpu_mig="custom", nvidia_mig_config_file=saved(text, folder / "mig")),
        MIG_PARTED,
    ),
    "layout": (lambda text, _: planned(gpu_mig=text), "[{devices:[0],layout:{1g.5gb+me:1,3g.20gb:1}}]"),
    "replicas": (lambda text, _: planned(gpu_replicas=text), '{"nvidia.com/gpu": "4"}'),
}

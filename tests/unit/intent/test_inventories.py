"""One intent in every format, and the docs' inventories, through two runs of ansible-playbook."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster import releases
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.settings import OPTIONS, read_intent
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._kubeadm import config as kubeadm_config
from support.cases import bare_facts, intent, settings, survey
from support.playbooks import play
from support.variables_page import PROJECT

# Variable: as clean YAML has it, and as it may be typed.
VALUES = {
    "gpu_roll_until": ("2027-01-31T05:00", "2027-01-31T05:00"),
    "gpu_out_of_service": ("no", "no"),
    "gpu_change_log": ("logs/changes.jsonl", "logs/changes.jsonl"),
    "gpu_replicas": ({"1g.5gb": 2}, '{"MIG-1g.5GB": "2"}'),
    "gpu_stack": ("plugin", "Plugin"),
    "gpu_sharing": ("time-slicing", "TimeSlicing"),
    "gpu_mig": ([{"devices": [0], "layout": {"1g.5gb": 7}}], "[{devices: [0], layout: {1g.5gb: 7}}]"),
    "gpu_mig_strategy": ("mixed", "MIXED"),
    "gpu_drain": ("idle-only", "Idle_Only"),
    "gpu_count": (2, "02"),
    "gpu_rdma_soft_roce": ("eth0", "eth0"),
    "gpu_node_name": ("gpu01", "GPU01"),
    "nvidia_driver_source": ("nvidia", "NVIDIA"),
    "nvidia_driver_branch": (580, "580"),
    "nvidia_driver_version": ("580.105.08", "v580.105.08"),
    "nvidia_driver_modules": ("open", "Open"),
    "nvidia_driver_module_options": ({"NVreg_EnableGpuFirmware": 0}, '{"NVreg_EnableGpuFirmware": 0}'),
    "nvidia_driver_compute_mode": ("default", "Default"),
    "nvidia_driver_power_limit": ({0: 250, 1: 300}, "{0: 250W, 1: 300W}"),
    "nvidia_container_toolkit_version": ("1.20.0", "1.20.0-1"),
    "nvidia_device_plugin_version": ("0.19.0", "V0.19.0"),
    "nvidia_device_plugin_nfd": ("existing", "Existing"),
    "kubeadm_cluster_version": ("1.34.2", "v1.34.2"),
    "kubeadm_cluster_cgroup_driver": ("cgroupfs", "CgroupFS"),
}
# These exclude the sharing variables, or name a file.
HOOKS = ("gpu_roll_before", "gpu_roll_after")
KEYS = ("nvidia_driver_signing_key", "nvidia_driver_signing_certificate")
APART = ("nvidia_device_plugin_config", "nvidia_device_plugin_config_file", "nvidia_mig_config_file", *HOOKS, *KEYS)
BY_TYPE = {
    "int": (7, "7"),
    "str": ("some/text", "some/text"),
    "path": ("/some/path", "/some/path"),
    "list": (["a", "5"], "[a, 5]"),
    "dict": ({"a": {"b": True}}, '{"a": {"b": true}}'),
}


def values_of(name, option):
    if option["type"] == "bool":
        return (False, "No") if option.get("default") else (True, "TRUE")
    return VALUES.get(name) or BY_TYPE[option["type"]]


CLEAN = {name: values_of(name, option)[0] for name, option in OPTIONS.items() if name not in APART}
TYPED = {name: values_of(name, option)[1] for name, option in OPTIONS.items() if name not in APART}
KEY_VALUES = " ".join(f"{name}='{text}'" for name, text in TYPED.items())
# Host: the rest of its line, and what that must mean.
HOST_LINES = {
    "stripped_json": ('gpu_mig={"1g.5gb":2,"3g.20gb":1}', {"gpu_mig": {"1g.5gb": 2, "3g.20gb": 1}}),
    "stripped_values": (
        'dcgm_exporter_values={"image":{"repository":"example.com:5000/a"},"arguments":["a:b"]}',
        {"dcgm_exporter_values": {"image": {"repository": "example.com:5000/a"}, "arguments": ["a:b"]}},
    ),
    "commas": (
        "kubeadm_cluster_image_archives=/a.tar,/b.tar",
        {"kubeadm_cluster_image_archives": ["/a.tar", "/b.tar"]},
    ),
    "quoted_twice": ("""nvidia_driver_version='"580.10"'""", {"nvidia_driver_version": "580.10"}),
    "empty": ("gpu_replicas= gpu_cdi= dcgm_exporter_values=", {}),
    "own_config": (
        "nvidia_device_plugin_config={flags:{migStrategy:single}}",
        {"nvidia_device_plugin_config": {"flags": {"migStrategy": "single"}}},
    ),
}
FLOATS = {
    "nvidia_driver_version": "580.10",
    "kubeadm_cluster_version": "1.30",
    "nvidia_device_plugin_version": "0.20",
}
INI = "\n".join(
    [
        *("[alone]", f"host_line {KEY_VALUES}", "group_vars", "[typed]", "group_vars", "[typed:vars]"),
        *(f"{name} = {text}  " for name, text in TYPED.items()),
        *("[quoted]", "quoted_once", "[quoted:vars]", 'nvidia_driver_version="580.10"'),
        *("[commented]", "comment", "[commented:vars]", "gpu_kube_context=site # the main one"),
        "[gpu_node]",
        "slips gpu_replica=2 dcgm_exporter_enable=true kubeadm_cluster_verison=1.35.0 gpu_mig_strategy=None",
        "[others]",
        *(f"{host} {line}" for host, (line, _meant) in HOST_LINES.items()),
        *(f'float_{name} {name}="{text}"' for name, text in FLOATS.items()),
        "",
    ]
)

PAGES = {page.name: page.read_text() for page in (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")))}
ALL_PAGES = "\n".join(PAGES.values())


def documented_inventories():
    """With the names of hosts and groups made unique, so that one run can read them all."""
    texts = re.findall(r"(?s)cat > hosts.ini <<'END'\n(.*?)END", ALL_PAGES)
    for number, text in enumerate(texts + re.findall(r"(?s)```ini\n(.*?)```", ALL_PAGES)):
        groups = re.findall(r"(?m)^\[(\w+)\]", text)
        unique = re.sub(r"(?m)^(\[?)(\w+)(?=[]: \n])", rf"\1doc{number}_\2", text)
        yield (
            text,
            f"doc{number}_",
            "\n".join([unique, f"[doc{number}_all:children]", *(f"doc{number}_{each}" for each in groups), ""]),
        )


DOCUMENTED = list(documented_inventories())


def read(folder, *arguments):
    (folder / "saved").mkdir()
    run = play(
        Path(__file__).with_name("inventory_probe") / "read.yml",
        *("--tags", "probe", *arguments),
        inventory=False,
        env={"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        saved_in=str(folder / "saved"),
    ).passed()
    return run, {path.name: json.loads(path.read_text()) for path in (folder / "saved").iterdir()}


@pytest.fixture(scope="module")
def inventories(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inventories")
    hosts = {"clean": CLEAN, "quoted_yaml": {name: f" {text} " for name, text in TYPED.items()}}
    text = yaml.safe_dump({"all": {"hosts": hosts}}) + "    float_yaml: {nvidia_driver_version: 580.10}\n"
    (folder / "hosts.yml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (folder / "hosts.ini").write_text(INI + "".join(each[2] for each in DOCUMENTED), newline="\r\n")
    return read(folder, "-i", folder / "hosts.yml", "-i", folder / "hosts.ini")


def meaning(given):
    as_they_are = {name: value for name, value in given.items() if name not in (*VALUES, *APART)}
    chosen = releases.nfd_choice(given), kubeadm_config.version_of(given), kubeadm_config.cgroup_driver(given)
    return read_intent(given)._replace(fleet_wide={}), chosen, as_they_are


@pytest.mark.parametrize("host", ["quoted_yaml", "host_line", "group_vars"])
def test_every_variable_means_the_same_in_each_inventory_format(inventories, host):
    _run, hosts = inventories
    as_typed = {"host": host, "address": host, "fleet_wide": hosts[host]["survey"]["fleet_wide"]}
    assert hosts[host]["survey"] == hosts["clean"]["survey"] | as_typed
    assert meaning(hosts[host]["settings"]) == meaning(hosts["clean"]["settings"]) == meaning(settings(**CLEAN))


def test_every_variable_means_the_same_from_the_command_line(tmp_path):
    (tmp_path / "hosts.ini").write_text("[alone]\nhost\n")
    run, hosts = read(tmp_path, "-i", tmp_path / "hosts.ini", "-e", KEY_VALUES)
    assert meaning(hosts["host"]["settings"]) == meaning(settings(**CLEAN))
    assert run.text.count("Validating arguments against arg spec") >= len(list(PROJECT.glob("roles/[a-z]*")))


@pytest.mark.parametrize("host", HOST_LINES)
def test_a_host_line_means_what_yaml_does(inventories, host):
    assert meaning(inventories[1][host]["settings"]) == meaning(settings(**HOST_LINES[host][1]))


@pytest.mark.parametrize(
    ("host", "name"), [("float_yaml", "nvidia_driver_version"), *((f"float_{name}", name) for name in FLOATS)]
)
def test_a_version_read_as_a_float_is_refused_with_the_quotes_for_each_format(inventories, host, name):
    message = inventories[1][host]["survey"]["reason"]
    assert "Put it in quotes" in message
    assert f"""="..." under [group:vars], and {name}='"..."' on a host line""" in message


def test_one_pair_of_quotes_is_enough_under_group_vars(inventories):
    assert inventories[1]["quoted_once"]["settings"]["nvidia_driver_version"] == "580.10"


def test_slips_are_pointed_out(inventories):
    run, _hosts = inventories
    meant = {"gpu_replicas", "dcgm_exporter_enabled", "kubeadm_cluster_version", "gpu_nodes"}
    assert set(re.findall(r"Did you mean (\w+)\?", run.text)) == meant
    assert "gpu_mig_strategy is null" in run.text
    assert "gpu_kube_context seems to end in a comment" in run.text


@pytest.mark.parametrize(("text", "prefix"), [each[:2] for each in DOCUMENTED], ids=range(len(DOCUMENTED)))
def test_each_inventory_in_the_docs_means_what_it_says(inventories, text, prefix):
    hosts = {name.removeprefix(prefix): found for name, found in inventories[1].items() if name.startswith(prefix)}
    assert any(f"{prefix}gpu_nodes" in found["groups"] for found in hosts.values())
    shared = text.partition(":vars]")[2].split()
    for host, found in hosts.items():
        own = [word for line in re.findall(rf"(?m)^{host} (.*)", text) for word in shlex.split(line)]
        stated = {name: yaml.safe_load(value) for name, _, value in (each.partition("=") for each in shared + own)}
        assert stated.keys() <= OPTIONS.keys()
        assert meaning(found["settings"]) == meaning(settings(**stated))
        assert not survey(bare_facts("20b0", "20b0"), **stated)["refusals"]


def test_each_variable_that_the_docs_set_is_known_and_takes_its_value():
    blocks = [yaml.safe_load(text) for text in re.findall(r"(?s)```yaml\n(.*?)```", ALL_PAGES)]
    examples = [block for block in blocks if re.match(r"(gpu|nvidia|dcgm|kubeadm)_", str(next(iter(block))))]
    examples += [dict([pair]) for pair in re.findall(r"-e ((?:gpu|nvidia|dcgm|kubeadm)_\w+)=([^\s`'\"]+)", ALL_PAGES)]
    assert len(examples) > 20
    assert DOCUMENTED
    for example in examples:
        assert example.keys() <= OPTIONS.keys()
        without_files = {name: value for name, value in example.items() if name not in (*HOOKS, *KEYS)}
        assert not survey(bare_facts("20b0", "20b0"), **without_files)["refusals"], example


def test_the_driver_settings_in_the_docs_mean_what_their_comments_say():
    (block,) = re.findall(r"(?s)```yaml\n(nvidia_driver_module_options.*?)```", PAGES["drivers.md"])
    driver = intent(**yaml.safe_load(block)).driver
    assert driver.module_options == {"NVreg_EnableGpuFirmware": "0"}
    assert (driver.compute_modes, driver.power_limits) == ({-1: "exclusive-process"}, {0: 250, 1: 300})

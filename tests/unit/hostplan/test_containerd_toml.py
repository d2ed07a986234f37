import copy
import tomllib

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import containerd_with_nvidia
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import without_nvidia

V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
RUNC = "io.containerd.runc.v2"
NESTED = f"""# site config
version = 2
imports = ["conf.d/*.toml"]

[plugins]
  [plugins."{V2}"]
    sandbox_image = "pause:3.9"   # mirrored
    [plugins."{V2}".containerd]
      default_runtime_name = "runc" # for now
      [plugins."{V2}".containerd.runtimes]
        [plugins."{V2}".containerd.runtimes.runc]
          runtime_type = "{RUNC}"
          pod_annotations = ["a.*"]
          [plugins."{V2}".containerd.runtimes.runc.options]
            BinaryName = ""
            SystemdCgroup = true
  [plugins."io.containerd.internal.v1.opt"]
    path = "/opt"
# the end"""
# Text, the CRI plugin's name, and the handler's SystemdCgroup.
CONFIGS = {
    "nested": (NESTED, V2, True),
    "crlf": (NESTED.replace("\n", "\r\n"), V2, True),
    "empty": ("", V2, None),
    "comments only": ("# nothing yet\n", V2, None),
    "debian": (f'version = 2\n[plugins]\n[plugins."{V2}"]\n[plugins."{V2}".cni]\nbin_dir = "/usr/lib/cni"\n', V2, None),
    "options only": (
        f'version = 2\n[plugins."{V2}".containerd.runtimes.runc.options]\nSystemdCgroup = true\n',
        V2,
        True,
    ),
    "out of order": (
        f'version = 2\n[plugins."{V2}".containerd]\nsnapshotter = "zfs"\n[debug]\nlevel = "info"\n'
        f'[plugins."{V2}".containerd.runtimes.runc.options]\nSystemdCgroup = false\n',
        V2,
        False,
    ),
    "dotted": (f'version = 2\n[plugins."{V2}"]\ncontainerd.runtimes.runc.options.SystemdCgroup = true\n', V2, True),
    "inline": (
        f'version = 2\n[plugins."{V2}".containerd]\nruntimes = {{runc = {{options = {{SystemdCgroup = true}}}}}}\n',
        V2,
        True,
    ),
    "version 3": (f"version = 3\n[plugins.'{V3}'.containerd.runtimes.runc.options]\nSystemdCgroup = true\n", V3, True),
    "newer tables": (
        f"version = 2\n[plugins.'{V3}'.containerd.runtimes.runc.options]\nSystemdCgroup = true\n",
        V3,
        True,
    ),
    "docker's": ("disabled_plugins = []\n", V2, None),
    "version 4": ("version = 4\n", V3, None),
    "no version": ("[plugins.cri.containerd.runtimes.runc.options]\nSystemdCgroup = true\n", "cri", True),
    "kata by default": (
        f'version = 2\n[plugins."{V2}".containerd]\ndefault_runtime_name = "kata"\n'
        'runtimes.kata.runtime_type = "io.containerd.kata.v2"\nruntimes.runc.options.SystemdCgroup = true\n',
        V2,
        True,
    ),
}


def leaves(table, path=()):
    for key, value in table.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), repr(value))]


@pytest.mark.parametrize("default", [False, True])
@pytest.mark.parametrize("name", CONFIGS)
def test_the_handler_is_added_and_all_else_is_kept(name, default):
    text, plugin, systemd = CONFIGS[name]
    result = containerd_with_nvidia(text, default)
    section = tomllib.loads(result)["plugins"][plugin]["containerd"]
    handler = section["runtimes"]["nvidia"]
    assert (handler["runtime_type"], handler["options"]["BinaryName"]) == (RUNC, "/usr/bin/nvidia-container-runtime")
    assert handler["options"].get("SystemdCgroup") is systemd
    assert (section.get("default_runtime_name") == "nvidia") is default
    assert "runc" in section["runtimes"]
    lost = set(leaves(tomllib.loads(text))) - set(leaves(tomllib.loads(result)))
    assert {path[-1] for path, _ in lost} <= ({"default_runtime_name"} if default else set())
    assert all(line.partition("#")[2].strip() in result for line in text.splitlines())
    assert containerd_with_nvidia(result, default) == result == containerd_with_nvidia(result, "no")


def test_the_old_text_is_kept_byte_for_byte():
    assert containerd_with_nvidia(NESTED).startswith(NESTED)


def test_a_handler_of_the_user_s_own_only_gains_the_cgroup_driver():
    text = f'{NESTED}\n[plugins."{V2}".containerd.runtimes.nvidia.options]\nBinaryName = "/opt/nvidia"\n'
    handler = tomllib.loads(containerd_with_nvidia(text))["plugins"][V2]["containerd"]["runtimes"]["nvidia"]
    assert handler == {"runtime_type": RUNC, "options": {"BinaryName": "/opt/nvidia", "SystemdCgroup": True}}


@pytest.mark.parametrize("spell", [str.lower, str.upper, lambda key: key[0].swapcase() + key[1:]])
def test_a_setting_is_known_in_any_letter_case(spell):
    runc = f'[plugins."{V3}".containerd.{spell("runtimes")}.runc.{spell("options")}]'
    text = f'version = 3\n{runc}\n{spell("SystemdCgroup")} = true\n{spell("BinaryName")} = "/opt/bin/runc"\n'
    result = containerd_with_nvidia(text)
    found = [(path[-1].lower(), value) for path, value in leaves(tomllib.loads(result)) if "nvidia" in path]
    assert sorted(found) == [
        ("binaryname", "'/usr/bin/nvidia-container-runtime'"),
        ("runtime_type", repr(RUNC)),
        ("systemdcgroup", "True"),
    ]
    assert list(tomllib.loads(result)["plugins"][V3]["containerd"]) == [spell("runtimes")]
    assert containerd_with_nvidia(result) == result
    assert tomllib.loads(without_nvidia(result, text)) == tomllib.loads(text)


def test_taking_it_out_keeps_later_edits():
    edited = containerd_with_nvidia(NESTED, True) + '# why\n[debug]\nlevel = "info"\n'
    result = without_nvidia(edited, NESTED)
    assert tomllib.loads(result) == {**copy.deepcopy(tomllib.loads(NESTED)), "debug": {"level": "info"}}
    assert "# why" in result


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('disabled_plugins = ["cri"]', "disables CRI"),
        ("version = 9", "version 9"),
        ("version = = 2", "not valid TOML"),
        ("version = 2\nplugins = 1", "must be a table"),
        ("#" * 2**21, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        containerd_with_nvidia(text)


@pytest.mark.parametrize(
    ("given", "program"),
    [
        ('BinaryName = "/opt/nvidia"\nbinaryName = "/opt/bin/runc"', "/opt/nvidia"),
        ('binaryname = "crun"\nBINARYNAME = ""', "/usr/bin/nvidia-container-runtime"),
        ('BinaryName = "/usr/sbin/runc"', "/usr/bin/nvidia-container-runtime"),
    ],
)
def test_an_nvidia_handler_that_would_run_a_plain_runtime_is_left_with_one_program(given, program):
    result = containerd_with_nvidia(f'{NESTED}\n[plugins."{V2}".containerd.runtimes.nvidia.options]\n{given}\n')
    options = tomllib.loads(result)["plugins"][V2]["containerd"]["runtimes"]["nvidia"]["options"]
    assert [value for key, value in options.items() if key.lower() == "binaryname"] == [program]
    assert result.startswith(NESTED) and containerd_with_nvidia(result) == result

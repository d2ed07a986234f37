"""The argument specs are the one list of variables: defaults, roles, code and docs must agree with it."""

import re
from typing import get_type_hints

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.values import Document
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.setting_types import (
    ClusterSettings,
    HostSettings,
    Settings,
)
from support import written_files
from support.variables_page import PAGES, PROJECT, ROLES, options_of, variables

NAME = r"(?:gpu|nvidia|dcgm_exporter|kubeadm_cluster)_\w*[a-z0-9]\b"
# The group, the registered results, and the roles and plugins, whose names look like those of variables.
RESULTS = {f"gpu_{name}_result" for name in ("fit", "validate", "repair", "burn_in", "job_test", "discover")}
OTHER_NAMES = {"gpu_nodes", *RESULTS, *ROLES} | {path.stem for path in PROJECT.glob("plugins/*/*")}


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in PROJECT.glob(pattern))


def strangers_in(text):
    return set(re.findall(rf"(?<![\w/.])({NAME})", text)) - set(variables()) - OTHER_NAMES


TASKS = text_of("playbooks/*.yml", "roles/*/tasks/*.yml", "roles/*/vars/*.yml")
CODE = text_of("plugins/*_utils/**/*.py", "plugins/action/*.py", "plugins/filter/*.py")


def test_the_files_that_are_written_from_the_code_are_current():
    assert [path for path, text in written_files.files().items() if path.read_text() != text] == [], "run `make docs`"


def test_the_settings_types_have_each_variable_of_the_specs_in_one_scope_and_with_its_type():
    types = {"bool": bool, "int": int, "str": str, "path": str, "dict": Document, "list": list[str], "raw": object}
    specified = {}
    for name, option in variables().items():
        is_never_none = "default" in option or option["type"] == "raw"
        specified[name] = types[option["type"]] if is_never_none else types[option["type"]] | None
    assert get_type_hints(Settings) == specified
    assert not ClusterSettings.__annotations__.keys() & HostSettings.__annotations__.keys()


@pytest.mark.parametrize("role", sorted(path.name for path in PROJECT.glob("roles/[a-z]*")))
def test_each_role_has_a_scenario_and_defaults_that_agree_with_its_spec(role):
    file = PROJECT / "roles" / role / "defaults/main.yml"
    specified = {name: option["default"] for name, option in options_of(role).items() if "default" in option}
    assert (yaml.safe_load(file.read_text()) or {}) == specified
    assert role in ROLES
    assert (PROJECT / "molecule" / {"kubeadm_cluster": "bare"}.get(role, role) / "verify.yml").exists()


def test_no_variable_is_in_two_specs():
    assert sorted(name for role in ROLES for name in options_of(role)) == sorted(variables())


def test_tasks_read_only_variables_of_a_spec_or_those_that_a_task_passes_on():
    assert strangers_in(TASKS) - set(re.findall(rf"(?m)^ +({NAME}):", TASKS)) == set()


def test_every_variable_is_read():
    unread = set(variables()) - set(re.findall(NAME, TASKS)) - set(re.findall(rf"[\"']({NAME})[\"']", CODE))
    assert unread == set()


def test_the_docs_name_only_variables_that_exist():
    modules = re.findall(r'(?s)r""".*?"""', text_of("plugins/modules/*.py"))
    texts = [*modules, *(each.read_text() for each in PAGES), text_of("plugins/filter/*.yml")]
    assert strangers_in("\n".join(texts)) == {
        "gpu_time_slicing",
        "nvidia_packages",
    }  # an example of a slip, and a key of the lab

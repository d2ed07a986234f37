"""The argument specs are the one list of variables: defaults, roles, code and docs must agree with it."""

import re

import pytest
import yaml
from support.variables_page import PAGES, PROJECT, ROLES, options_of, page, variables

NAME = r"(?:gpu|nvidia|dcgm_exporter|kubeadm_cluster)_\w*[a-z0-9]\b"
# The group, the registered results, and the roles and plugins, whose names look like those of variables.
OTHER_NAMES = {"gpu_nodes", "gpu_fit_result", "gpu_validate_result", *ROLES} | {
    path.stem for path in PROJECT.glob("plugins/*/*")
}
# The code puts these names together from parts.
COMPOSED = r"gpu_validate_report_\w+|(nvidia_device_plugin|dcgm_exporter)_(chart|chart_repository|version)"


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in PROJECT.glob(pattern))


def strangers_in(text):
    return set(re.findall(rf"(?<![\w/.])({NAME})", text)) - set(variables()) - OTHER_NAMES


TASKS = text_of("playbooks/*.yml", "roles/*/tasks/*.yml", "roles/*/vars/*.yml")
CODE = text_of("plugins/*_utils/**/*.py", "plugins/action/*.py", "plugins/filter/*.py")


def test_the_variables_page_is_current():
    assert (PROJECT / "docs/variables.md").read_text() == page(), "run `make docs`"


@pytest.mark.parametrize("role", sorted(path.name for path in PROJECT.glob("roles/[a-z]*")))
def test_each_role_has_a_scenario_and_defaults_that_agree_with_its_spec(role):
    file = PROJECT / "roles" / role / "defaults/main.yml"
    specified = {
        name: option["default"]
        for name, option in options_of(role).items()
        if "default" in option and name.startswith(role)
    }
    assert (yaml.safe_load(file.read_text()) if file.exists() else {}) == specified
    assert role in ROLES
    assert (PROJECT / "molecule" / {"kubeadm_cluster": "bare"}.get(role, role) / "verify.yml").exists()


def test_no_variable_is_in_two_specs():
    assert sorted(name for role in ROLES for name in options_of(role)) == sorted(variables())


def test_tasks_read_only_variables_of_a_spec_or_those_that_a_task_passes_on():
    assert strangers_in(TASKS) - set(re.findall(rf"(?m)^ +({NAME}):", TASKS)) == set()


def test_the_code_reads_only_variables_of_a_spec():
    read = set(re.findall(rf"settings(?:\[|\.get\()[\"']({NAME})[\"']", CODE))
    assert read
    assert read - set(variables()) == set()


def test_every_variable_is_read():
    unread = set(variables()) - set(re.findall(NAME, TASKS + CODE))
    assert {name for name in unread if not re.fullmatch(COMPOSED, name)} == set()


def test_the_docs_name_only_variables_that_exist():
    modules = re.findall(r'(?s)r""".*?"""', text_of("plugins/modules/*.py"))
    texts = [*modules, *(each.read_text() for each in PAGES), text_of("plugins/filter/*.yml")]
    assert strangers_in("\n".join(texts)) == {"gpu_replica"}  # the example of a slip

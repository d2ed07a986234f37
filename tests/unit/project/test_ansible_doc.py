import json
import os
import subprocess
from functools import cache
from importlib import import_module

import pytest
from support.playbooks import BIN
from support.variables_page import PROJECT, ROLES, options_of

PLUGINS = "ansible_collections.gpufleet.cluster.plugins"
FILES = {"module": "plugins/modules/*.py", "filter": "plugins/filter/*.yml", "role": "roles/*"}


def names_of(files):
    return sorted(path.stem for path in PROJECT.glob(files))


@cache
def shown(kind):
    done = subprocess.run(
        [BIN / "ansible-doc", "--json", "-t", kind, *(f"gpufleet.cluster.{name}" for name in names_of(FILES[kind]))],
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    return {name.rpartition(".")[2]: doc for name, doc in json.loads(done.stdout).items()}


@pytest.mark.parametrize("kind", ["module", "filter"])
def test_it_shows_every_plugin_with_an_example(kind):
    with_example = [name for name, doc in shown(kind).items() if f"gpufleet.cluster.{name}" in doc["examples"]]
    assert sorted(with_example) == names_of(FILES[kind])


def test_it_shows_every_filter_that_is_registered():
    files = (import_module(f"{PLUGINS}.filter.{name}") for name in names_of("plugins/filter/*.py"))
    assert {name for file in files for name in file.FilterModule().filters()} == set(shown("filter"))


def test_it_shows_every_role_with_its_variables():
    options = {role: set(doc["entry_points"]["main"]["options"]) for role, doc in shown("role").items()}
    assert options == {role: set(options_of(role)) for role in ROLES}


@pytest.mark.parametrize("name", names_of("plugins/action/*.py"))
def test_an_action_takes_the_options_that_it_documents(name):
    """ansible-test compares only those of modules that run on the node."""
    documented = {
        option: {key: value for key, value in spec.items() if key != "description"}
        for option, spec in shown("module")[name]["doc"].get("options", {}).items()
        if "Not for playbooks" not in str(spec["description"])
    }
    taken = import_module(f"{PLUGINS}.action.{name}").ActionModule.ARGUMENTS
    if name == "run_step":  # its choices are the keys of its tables
        taken = {option: {key: spec[key] for key in spec if key != "choices"} for option, spec in taken.items()}
    assert documented == taken

"""Every example runs somewhere. Those that no Molecule scenario runs are in tests/lab/test_examples.py."""

import pytest
import yaml
from support import examples
from support.playbooks import typed
from support.variables_page import PROJECT, ROLES


@pytest.mark.parametrize("role", [role for role in ROLES if role != "kubeadm_cluster"])
def test_a_role_s_example_is_the_playbook_of_its_molecule_scenario(role):
    (example,) = examples.of_roles()[role]
    (converge,) = yaml.safe_load((PROJECT / "molecule" / role / "converge.yml").read_text())
    assert example == converge | {"hosts": example["hosts"]}


def test_an_internal_module_s_example_is_that_of_a_role_or_a_playbook():
    internal = examples.of_modules(internal=True)
    assert 0 < len(internal) <= 10
    playbooks = [f"gpufleet.cluster.{path.stem}" for path in (PROJECT / "playbooks").glob("*.yml")]
    for example in internal.values():
        playbook = example[0].get("ansible.builtin.import_playbook")
        assert example in examples.of_roles().values() or playbook in playbooks


@pytest.mark.parametrize("folder", [".", "playbooks"])
def test_every_playbook_runs_from_a_checkout(folder, tmp_path):
    parts = ("change", "require_hosts", "survey", "verdict")
    names = [path.name for path in (PROJECT / "playbooks").glob("*.yml") if path.stem not in parts]
    paths = " ".join(f"{folder}/{name}" for name in names)
    typed(f"cd {PROJECT}; ansible-playbook -i inventory --syntax-check {paths}", str(tmp_path)).passed()

"""Every example runs somewhere. Those that no Molecule scenario runs are in tests/lab/test_examples.py."""

import pytest
import yaml
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._ansible.internal import STEPS, advice_if_called_by_hand
from support import examples
from support.variables_page import PROJECT, ROLES


@pytest.mark.parametrize("role", [role for role in ROLES if role != "kubeadm_cluster"])
def test_a_role_s_example_is_the_playbook_of_its_molecule_scenario(role):
    (example,) = examples.of_roles()[role]
    (converge,) = yaml.safe_load((PROJECT / "molecule" / role / "converge.yml").read_text())
    assert example == converge | {"hosts": example["hosts"]}


def test_an_internal_module_s_example_is_that_of_a_role_or_a_playbook():
    internal = examples.of_modules(internal=True)
    assert internal.keys() == STEPS.keys()
    playbooks = [f"gpufleet.cluster.{path.stem}" for path in (PROJECT / "playbooks").glob("*.yml")]
    for example in internal.values():
        playbook = example[0].get("ansible.builtin.import_playbook")
        assert example in examples.of_roles().values() or playbook in playbooks


def test_an_internal_module_that_is_called_by_hand_says_what_to_use():
    with pytest.raises(GpuError, match=r"gpu_roll is an internal step .* Use the playbook gpufleet.cluster.site"):
        advice_if_called_by_hand("gpu_roll", "/home/admin/play.yml", ["inventory_hostname"])
    assert "Use the role" in advice_if_called_by_hand("gpu_validate", "/home/admin/play.yml", ["__gpu_survey"])
    assert advice_if_called_by_hand("gpu_roll", str(PROJECT / "roles/gpu_node/tasks/change.yml"), []) is None
    assert advice_if_called_by_hand("container_runtime", "/home/admin/play.yml", []) is None

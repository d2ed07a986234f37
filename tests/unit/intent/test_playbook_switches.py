"""The variables that the playbooks read before any role does. Each run is a preview that ends before any change."""

import pytest
from support.playbooks import site, validate

CLOSED = "ansible_host=127.0.0.1 ansible_port=1"


@pytest.fixture
def run(tmp_path):
    def run_with(variables, host=CLOSED):
        (tmp_path / "hosts.ini").write_text(f"[gpu_nodes]\none {host} {variables}\n")
        return site("-i", tmp_path / "hosts.ini", "--check", inventory=False, gpu_kubeconfig="/no/such/file")

    return run_with


@pytest.mark.parametrize(("value", "is_on"), [("' Yes'", True), ("None", False)])
def test_only_a_true_switch_makes_a_cluster(run, value, is_on):
    refusal = run(f"kubeadm_cluster_enabled={value}").failed()
    assert ("A new cluster needs a control plane" in refusal.text) is is_on


def test_a_switch_that_is_neither_is_named(run):
    run("kubeadm_cluster_enabled=flase").failed("kubeadm_cluster_enabled is 'flase'. Set it to true or false.")
    validate("-e", "gpu_validate_ssh=flase", inventory=False).failed("gpu_validate_ssh is 'flase'")


def test_a_pod_network_of_none_with_a_capital_is_not_taken_for_the_default(run):
    here = "ansible_connection=local ansible_become=false ansible_python_interpreter='{{ ansible_playbook_python }}'"
    refusal = run("kubeadm_cluster_enabled=true kubeadm_cluster_network=None\n[control_plane]\none", here)
    refusal.failed("one: kubeadm_cluster_network is empty", "Write none").changed_nothing()

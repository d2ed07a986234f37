"""The manual as a newcomer follows it, with the collection installed outside the checkout."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from support.cluster import T4, offers, on
from support.playbooks import typed

from lab import layout

LAB = yaml.safe_load((layout.PROJECT / "inventory/group_vars/lab.yml").read_text())
KERNEL = re.compile(r"\d\S+-amd64")  # it follows Debian's updates


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (layout.PROJECT / "docs" / page).read_text())


@pytest.fixture(scope="module")
def home(lab):
    """With the lab's kubeconfig, and its address and mirrors where an air-gapped site would have its own."""
    lab.start(only=["control", T4])
    on(T4, "ctr --namespace k8s.io images tag registry.lab/standin:1 docker.io/library/ubuntu:24.04")
    with tempfile.TemporaryDirectory() as folder:
        for name in (".kube", "fleet/group_vars"):
            Path(folder, name).mkdir(parents=True)
        shutil.copy(layout.KUBECONFIG, Path(folder, ".kube/config"))
        variables = {name: value for name, value in LAB.items() if name != "gpu_kubeconfig"}
        Path(folder, "fleet/group_vars/all.yml").write_text(yaml.safe_dump({**variables, "ansible_port": 22211}))
        yield folder


@pytest.mark.core
def test_the_tutorial_works_as_typed(home):
    with_pip, *steps = blocks("tutorial.md", "sh")
    assert "pip install" in with_pip  # it needs the network, and the tests' own Python has the same packages
    run = typed("\n".join([f"cd {layout.PROJECT}", *steps]), home).passed()
    (shown,) = blocks("tutorial.md", "text")
    assert KERNEL.sub("", shown).replace("/home/you", home) in KERNEL.sub("", run.output)
    for words in ("GPU 0: Tesla T4", "needs 5, the cluster has 4 shares"):
        assert words in run.output
    assert offers(T4) == {"gpu": 4}


@pytest.mark.core
def test_the_playbook_with_the_roles_finds_nothing_left_to_do(home):
    Path(home, "fleet/own.yml").write_text(blocks("automation.md", "yml")[1])
    typed("cd fleet\nansible-playbook own.yml -i inventory.yml", home).passed().changed_nothing()


def test_the_example_accounts_are_enough_for_a_reboot(home):
    commands = f"""
        kubectl apply -f {layout.PROJECT}/examples/validate-rbac.yml -f {layout.PROJECT}/examples/maintain-rbac.yml
        token=$(kubectl -n kube-system create token gpufleet-validate)
        kubectl run bystander --image=ubuntu:24.04 \\
            --overrides='{{"spec": {{"terminationGracePeriodSeconds": 1}}}}' --command sleep 1000
        cp .kube/config limited && export KUBECONFIG=$PWD/limited
        kubectl config set-credentials limited --token=$token && kubectl config set-context --current --user=limited
        cd fleet
        ansible-playbook gpufleet.cluster.maintain -i inventory.yml \\
            -e gpu_maintenance=reboot -e gpu_allow_disruption=true
    """
    assert "node 1 of 1 is out of service" in typed(commands, home).passed().output

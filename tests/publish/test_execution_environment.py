"""The steps of an image's build that need no container engine."""

import re

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.helm.source import HELM_SHA256, HELM_VERSION
from support.variables_page import PROJECT


@pytest.fixture(scope="module")
def context(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    run("ansible-builder", "create", "--context", folder, "--output-filename", "Containerfile", cwd=PROJECT)
    return folder


def test_the_context_installs_the_collection_and_asks_for_its_libraries_and_ssh(run, context, tmp_path):
    install = ("ansible-galaxy", "collection", "install", "-r", "requirements.yml", "--no-deps", "--offline")
    run(*install, "--collections-path", tmp_path, cwd=context / "_build")
    for folder in ("playbooks", "plugins", "roles"):
        installed = tmp_path / "ansible_collections/gpufleet/cluster" / folder
        in_checkout = {path.name for path in PROJECT.glob(f"{folder}/[!_]*")} - {"collections"}
        assert {path.name for path in installed.glob("[!_]*")} == in_checkout

    run("ansible-builder", "introspect", tmp_path, "--write-pip=pip.txt", "--write-bindep=bindep.txt", cwd=tmp_path)
    libraries = set(re.findall(r"(?m)^[\w-]+", (tmp_path / "pip.txt").read_text()))
    assert libraries >= {"kubernetes", "tomlkit"}
    assert "ansible" not in libraries
    assert "openssh-clients [platform:rpm]" in (tmp_path / "bindep.txt").read_text()


def test_the_image_gets_the_helm_that_the_collection_pins(context):
    final_stage = (context / "Containerfile").read_text().rpartition("\nFROM ")[2]
    assert f"/helm-{HELM_VERSION}-linux-amd64.tar.gz" in final_stage
    assert HELM_SHA256["linux-amd64"] in final_stage

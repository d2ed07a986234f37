import json

import pytest
from support.links import broken_links
from support.variables_page import PROJECT

FOLDERS = {"docs", "examples", "meta", "playbooks", "plugins", "roles"}
FILES = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "bindep.txt", "requirements.txt"}
FILES |= {"requirements.yml"}


def files_under(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def test_it_holds_only_what_users_need(collection):
    assert {path.name for path in collection.iterdir()} == FOLDERS | FILES, "see build_ignore in galaxy.yml"


@pytest.mark.parametrize("folder", sorted(FOLDERS))
def test_it_holds_the_whole_of(folder, collection):
    assert files_under(collection / folder) == files_under(PROJECT / folder)


def test_the_links_of_its_readmes_stay_inside_it(collection):
    assert [(page, link) for page in collection.rglob("README.md") for link in broken_links(page)] == []


def test_its_version_is_in_the_changelog(collection):
    version = json.loads((collection / "MANIFEST.json").read_text())["collection_info"]["version"]
    assert f"## {version}" in (collection / "CHANGELOG.md").read_text().splitlines()

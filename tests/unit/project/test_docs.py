"""The pages' links, and the examples of sharing. test_inventories.py reads the other examples."""

import re

import pytest
import yaml
from support.cases import bare_facts, survey
from support.links import broken_links
from support.variables_page import PAGES, PROJECT

from lab.faults import FAULTS

SHARING_EXAMPLES = re.findall(r"(?s)```yaml\n(.*?)# offers: (.*?)\n```", (PROJECT / "docs/sharing.md").read_text())


def test_the_examples_are_found():
    assert SHARING_EXAMPLES


@pytest.mark.parametrize(("lines", "offers"), SHARING_EXAMPLES, ids=range(len(SHARING_EXAMPLES)))
def test_each_sharing_example_offers_what_it_says(lines, offers):
    assert survey(bare_facts("20b0", "20b0"), **yaml.safe_load(lines))["capacity"] == yaml.safe_load(offers)


def test_every_link_leads_to_a_file_and_its_heading():
    assert [(page.name, link) for page in PAGES for link in broken_links(page)] == []


def test_the_readme_links_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [page.name for page in PROJECT.glob("docs/*.md") if f"](docs/{page.name}" not in readme] == []


def test_every_fault_is_in_the_lab_s_page():
    assert [name for name in FAULTS if f"`{name}`" not in (PROJECT / "docs/lab.md").read_text()] == []


def test_the_operator_s_values_in_the_manual_are_those_that_the_lab_uses():
    values = re.search(r"(?s)```yml\n(driver: .*?)```", (PROJECT / "docs/stacks.md").read_text())[1]
    assert yaml.safe_load(values) == yaml.safe_load((PROJECT / "tests/data/operator-values.yml").read_text())

"""The examples that ansible-doc and the roles' READMEs show, as Ansible would load them."""

import re

import yaml

from support.variables_page import PROJECT, ROLES

SITE, UNINSTALL = "gpufleet.cluster.site", "gpufleet.cluster.uninstall"


def of_roles():
    texts = {role: (PROJECT / "roles" / role / "README.md").read_text() for role in ROLES}
    return {role: yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", text)[1]) for role, text in texts.items()}


def of_modules(internal):
    texts = {path.stem: path.read_text() for path in sorted(PROJECT.glob("plugins/modules/*.py"))}
    return {
        name: yaml.safe_load(re.search(r'(?s)EXAMPLES = r"""(.*?)"""', text)[1])
        for name, text in texts.items()
        if ("\nshort_description: Internal " in text) == internal
    }


def of_filters():
    paths = sorted(PROJECT.glob("plugins/filter/*.yml"))
    return {path.stem: yaml.safe_load(yaml.safe_load(path.read_text())["EXAMPLES"]) for path in paths}

"""Write each public role's README and defaults from its argument spec: `make docs`."""

import re
import textwrap

import yaml

from support.variables_page import PROJECT, ROLES, entry_point, table, variables

DEFAULTS_HEAD = """---
# `make docs` writes this file from meta/argument_specs.yml. A variable in a comment is unset by default.
"""


def markdown(text):
    return re.sub(r"\bC\(([^)]*)\)", r"`\1`", text)


def shared_options(role):
    """Those of another role's spec that this one's description or example names."""
    spec = entry_point(role)
    named = set(re.findall(r"\w+", " ".join([*spec["description"], spec["examples"]])))
    return {name: option for name, option in variables().items() if name in named and name not in spec["options"]}


def readme(role):
    spec = entry_point(role)
    paragraphs = [f"{spec['short_description']}.", *map(markdown, spec["description"])]
    parts = [f"# {role}", *(textwrap.fill(text, 120, break_on_hyphens=False) for text in paragraphs)]
    parts += ["## Example", f"```yaml\n{spec['examples']}```", "## Variables", table(spec["options"])]
    if shared := shared_options(role):
        parts += ["The role also reads these variables, which it shares with others.", table(shared)]
    parts.append("[The reference](../../docs/variables.md) lists every variable of the collection.")
    return "\n\n".join(parts) + "\n"


def defaults(role):
    entries = [
        _entry(name, option, is_set="default" in option) for name, option in entry_point(role)["options"].items()
    ]
    if shared := shared_options(role):
        entries.append("# The role also reads these shared variables. Their defaults are in the role that has them.\n")
        entries += [_entry(name, option, is_set=False) for name, option in shared.items()]
    return "\n".join([DEFAULTS_HEAD, *entries])


def _entry(name, option, is_set):
    comment = textwrap.fill(
        option["description"], 120, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )
    line = yaml.safe_dump({name: option["default"]}, width=200) if "default" in option else f"{name}:\n"
    return f"{comment}\n{line}" if is_set else f"{comment}\n# {line}"


def files():
    written = {}
    for role in ROLES:
        written[PROJECT / "roles" / role / "README.md"] = readme(role)
        written[PROJECT / "roles" / role / "defaults/main.yml"] = defaults(role)
    return written

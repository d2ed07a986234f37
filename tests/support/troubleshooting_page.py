"""docs/troubleshooting.md, from the registry of findings."""

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.registry.sections import SECTIONS

INTRODUCTION = """# Troubleshooting

This page lists every finding of [validation](validation.md) by its stable id, `LAYER.SLUG`. A node gets one error at
most: that of the first broken layer. A finding marked *Warning* does not fail the run. Where a finding knows more about
its case, it gives a more exact next step than this page. A check is left out when its fact cannot be read: without
root, for example, the kernel's log may be closed.

`make docs` writes this page from the registry in `plugins/plugin_utils/_validate/registry/`.
"""


def row(finding_id, entry):
    meaning = f"*Warning.* {entry.meaning}" if entry.severity == "warning" else entry.meaning
    cells = (f"`{finding_id}`", meaning, entry.next)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page():
    lines = [INTRODUCTION]
    for section in SECTIONS:
        lines += [f"## {section.title}", "", "| Id | Meaning | Next step |", "|---|---|---|"]
        lines += [row(finding_id, entry) for finding_id, entry in section.entries.items()]
        lines.append(section.notes)
    return "\n".join(lines)

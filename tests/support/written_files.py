"""Every file that is written from the code. `make docs` runs this, and a test holds the files against it."""

from support import role_pages, troubleshooting_page, variables_page
from support.variables_page import PROJECT

OTHER_IGNORES = "".join(
    f"examples/{name}-rbac.yml yamllint:multiple-yaml-documents # a manifest for kubectl, which Ansible never reads\n"
    for name in ("maintain", "validate")
)


def sanity_ignores():
    paths = [
        *PROJECT.glob("plugins/modules/*.py"),
        *PROJECT.glob("plugins/lookup/run.*"),
        *PROJECT.glob("plugins/callback/*.py"),
    ]
    modules = sorted(path.relative_to(PROJECT) for path in paths)
    lines = [f"{module} validate-modules:missing-gplv3-license # the licence is Apache-2.0\n" for module in modules]
    return "".join(lines) + OTHER_IGNORES


def files():
    return {
        PROJECT / "docs/variables.md": variables_page.page(),
        PROJECT / "docs/troubleshooting.md": troubleshooting_page.page(),
        **role_pages.files(),
        **dict.fromkeys(PROJECT.glob("tests/sanity/ignore-*.txt"), sanity_ignores()),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)

"""The shape of the source: which folder may import which, and how large a folder may grow."""

import ast
import sys
from collections import Counter

from support.variables_page import PROJECT

PLUGINS = PROJECT / "plugins"
# Each may import only those before it.
ORDER = [
    *(f"module_utils/{name}" for name in ("_base", "_smi", "_mig", "_mig_boot", "_packages", "_runtime", "_facts")),
    *(f"module_utils/{name}" for name in ("_burn_in", "_repair")),
    *(f"plugin_utils/{name}" for name in ("_text", "_nvidia", "_k8s", "_intent", "_hostplan", "_kubeadm", "_cluster")),
    *(
        f"plugin_utils/{name}"
        for name in ("_validate", "_repair", "_report", "_evidence", "_fit", "_discover", "_run", "_ansible")
    ),
]
SOURCES = sorted(PLUGINS.rglob("*.py"))


def layer_of(path):
    return "/".join(path.relative_to(PLUGINS).with_suffix("").parts[:2])


def imports_of(path):
    """The collection's files that it imports, and the names of the other packages."""
    files, packages = set(), set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            packages |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            packages.add(node.module.partition(".")[0])
        elif isinstance(node, ast.ImportFrom):
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            modules = [target / alias.name for alias in node.names] if target.is_dir() else [target]
            files |= {module.with_suffix(".py") for module in modules}
    return files, packages


IMPORTS = {path: imports_of(path) for path in SOURCES}


def test_imports_run_one_way():
    against = [
        f"{path.relative_to(PLUGINS)} imports {imported.relative_to(PLUGINS)}"
        for path, (files, _packages) in IMPORTS.items()
        if "_utils/" in layer_of(path)
        for imported in files
        if ORDER.index(layer_of(imported)) > ORDER.index(layer_of(path))
    ]
    assert against == []


def test_module_utils_has_only_what_a_module_takes_to_the_node():
    reached, waiting = set(), list(PLUGINS.glob("modules/*.py"))
    while waiting:
        new = IMPORTS[waiting.pop()][0] - reached
        reached |= new
        waiting += new
    assert reached == set(PLUGINS.glob("module_utils/**/*.py"))


def test_what_runs_on_nodes_needs_only_the_standard_library():
    used = {package for path in PLUGINS.glob("module_utils/**/*.py") for package in IMPORTS[path][1]}
    assert used - sys.stdlib_module_names == set()


def test_no_folder_has_more_than_30_files():
    files = Counter(path.parent for path in PLUGINS.rglob("*.*") if path.suffix != ".pyc")
    del files[PLUGINS / "modules"]  # a folder there would become part of each module's name
    assert [folder for folder, count in files.items() if count > 30] == []


def test_no_task_does_for_each_host_what_grows_with_the_fleet():
    """Reading every host's variables in each host's task is quadratic, and so is leaving hosts out one by one."""
    texts = {path: path.read_text() for folder in ("playbooks", "roles") for path in (PROJECT / folder).rglob("*.yml")}
    uses = [
        (path.name, word) for path, text in texts.items() for word in ("hostvars", "end_host", "../") if word in text
    ]
    assert uses == [("site.yml", "hostvars")]  # in a meta task, which Ansible runs once

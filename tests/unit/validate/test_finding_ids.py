import ast
import re

from support.variables_page import PROJECT

LAYERS = (
    "host|bus|driver|devices|fabric|mig|toolkit|runtime|roll|kubelet|plugin|sharing|health|gfd|workload|exporter|idle"
)
ID = rf"(?:{LAYERS})\.[a-z0-9-]+"
TREES = [
    ast.parse(source)
    for source in (path.read_text() for path in (PROJECT / "plugins").glob("*_utils/**/*.py"))
    if "finding import" in source
]


def texts(tree):
    return {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def test_troubleshooting_lists_exactly_the_ids_in_the_source():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (PROJECT / "docs/troubleshooting.md").read_text())
    listed = sorted(name for row in rows for name in re.findall(f"`({ID})`", row))
    assert listed == sorted({text for tree in TREES for text in texts(tree) if re.fullmatch(ID, text)})


def test_each_id_that_is_given_in_place_is_whole_and_of_a_known_layer():
    calls = (node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call))
    ids = [call.args[0] for call in calls if ast.unparse(call.func) == "Finding" and call.args]
    given = [ast.unparse(each) for each in ids if isinstance(each, (ast.Constant, ast.JoinedStr))]
    assert given
    assert [text for text in given if not re.fullmatch(f"'{ID}'", text)] == []

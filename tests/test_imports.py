"""No modules import each other in a circle, not even for types or inside a function."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from tests.conftest import SOURCE


def import_graph(root: Path):
    files = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }
    return {module: set(imported_by(path, files)) & files.keys() for module, path in files.items()}


def imported_by(path, modules):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in modules else node.module


def test_the_package_has_no_import_circle():
    graph = import_graph(SOURCE)
    assert "evorules._evaluation.fitting" in graph["evorules._cli.fit"]
    TopologicalSorter(graph).prepare()  # whose error lists the circle


@pytest.mark.parametrize(
    "way_back",
    ["if TYPE_CHECKING:\n    from top.a import A", "def f():\n    from top import a", "import top"],
)
def test_a_hidden_circle_would_be_found(tmp_path, way_back):
    (tmp_path / "top").mkdir()
    texts = {"__init__": "from top.a import A", "a": "from top.b import B", "b": way_back}
    for name, text in texts.items():
        (tmp_path / "top" / f"{name}.py").write_text(text)
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path)).prepare()

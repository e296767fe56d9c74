"""Who may import whom, and what importing may change."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(path):
    """The dotted names that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_library_never_imports_the_command():
    files = list(ROOT.glob("hwlib/**/*.py"))
    assert files
    assert [path for path in files for name in imports(path) if name.startswith("hwtools")] == []

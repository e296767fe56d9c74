"""Who may import whom, and what importing may change."""

import ast
import json
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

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


@pytest.mark.parametrize(
    ("folder", "extras"),
    [
        ("hwlib", []),
        ("hwtools", ["cluster", "nbgrader"]),
        ("tests", ["cluster", "nbgrader", "test"]),
    ],
)
def test_every_imported_package_is_declared(folder, extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = project["dependencies"] + [
        x for e in extras for x in project["optional-dependencies"][e]
    ]
    declared = {canonicalize_name(Requirement(line).name) for line in needed}
    files = ROOT.glob(f"{folder}/**/*.py")
    own = {path.stem for path in [*ROOT.iterdir(), *ROOT.glob("tests/*")]}
    used = {name.partition(".")[0] for path in files for name in imports(path)}
    providers = packages_distributions()
    assert {
        name
        for name in used - own - sys.stdlib_module_names
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    } == set()


SETTINGS = """
import json, logging, os, pkgutil, signal, warnings
import matplotlib.pyplot as plt, matplotlib.scale, nbconvert, numba, numpy, pandas, papermill
import scipy.sparse, scipy.special, scipy.stats, sklearn.base, sympy, threadpoolctl

WARNERS = ("builtins", "matplotlib", "numba", "numpy", "pandas", "scipy", "sklearn")

def settings():
    scale = matplotlib.scale.scale_factory
    return {
        "environment": dict(os.environ),
        "loggers": [logging.getLogger(name).level for name in ("", "papermill", "numba")],
        "mathtext": plt.rcParams["text.parse_math"],
        "numpy": [numpy.geterr(), numpy.get_printoptions()],
        "pandas": [pandas.get_option(f"display.{name}") for name in ("max_rows", "precision")],
        "scales": [type(scale(name, plt.Figure().gca().xaxis)) for name in ("log", "symlog")],
        "signals": [signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)],
        "threads": {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()},
        "warnings": [rule for rule in warnings.filters if rule[2].__module__.startswith(WARNERS)],
    }

before = settings()
import hwlib, hwtools
for package in (hwlib, hwtools):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.startswith(("hwlib.data.", "hwtools.__main__")):
            __import__(module.name)
print(json.dumps([name for name, now in settings().items() if now != before[name]]))
"""


def test_no_import_changes_how_another_library_behaves():
    assert json.loads(subprocess.check_output([sys.executable, "-c", SETTINGS])) == []

"""`hwlib sweep` beside a shell loop over papermill, on the same grid."""

import shlex
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

from benchmarks.timing import best_of
from hwtools.jobs import SHIPPED

GRIDS = [
    ("01_probability", "seed", [0, 1, 2, 3, 4, 5, 6, 7]),
    ("07_lasso_synthetic", "N", [30, 40, 50, 60, 70, 80, 90, 100]),
]


def race() -> list[dict[str, Any]]:
    """Time whole commands, each into an empty folder, after one run has compiled the kernels."""
    python = shlex.quote(sys.executable)
    rows = []
    for notebook, name, values in GRIDS:
        path = shlex.quote(str(SHIPPED / f"{notebook}.ipynb"))
        words = list(map(str, values))
        commands = {
            "hwlib": f"{python} -m hwtools sweep {path} -g {name} {','.join(words)}",
            "papermill loop": f"for v in {' '.join(words)}; do "
            f"{python} -m papermill {path} $v.ipynb -p {name} $v || exit; done",
        }
        _seconds(f"{python} -m hwtools run {path}")
        workload = f"{notebook}, {len(values)} runs"
        rows += [
            {"work": "Sweep", "workload": workload, "solver": solver, "seconds": _seconds(command)}
            for solver, command in commands.items()
        ]
    return rows


def _seconds(command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, shell=True, cwd=folder, check=True, capture_output=True)
        return best_of(1, partial(run, command))[0]

"""A whole new process that imports a library and fits one small Lasso."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.timing import best_of

DATA = "import numpy as np; X = np.random.default_rng(0).normal(size=(50, 75)); y = X[:, 0]"
OURS = "from hwlib import lasso; lasso.fit(X, y, 10)"
THEIRS = "from sklearn.linear_model import Lasso; Lasso(0.1).fit(X, y)"


def race() -> list[dict[str, Any]]:
    """hwlib's first fit ever has an empty cache of machine code, which the later ones find full."""
    with TemporaryDirectory() as cache:

        def seconds(count: int, fit: str) -> float:
            command = [sys.executable, "-c", f"{DATA}; {fit}"]
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            return best_of(count, partial(subprocess.check_call, command, env=environment))[0]

        ours = {"the first ever": seconds(1, OURS), "any later one": seconds(3, OURS)}
        theirs = seconds(3, THEIRS)
    return [
        {"work": "Import and first fit", "workload": workload, "solver": solver, "seconds": time}
        for workload in ours
        for solver, time in (("hwlib", ours[workload]), ("scikit-learn", theirs))
    ]

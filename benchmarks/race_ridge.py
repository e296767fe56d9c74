"""Leave-one-out over 100 penalties beside scikit-learn's RidgeCV, plain and standardized."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import best_within
from benchmarks.workloads import chained, unscaled
from hwlib import ridge

SHAPES = [(97, 8), (10_000, 500), (100_000, 50), (500, 10_000)]
LAMS = np.geomspace(1e-3, 1e3, 100)


def race(seed: int = 0) -> list[dict[str, Any]]:
    rows = []
    ridge.cv(*chained(20, 4)[:2])  # compiles
    for n, d in SHAPES:
        X, y, _ = chained(n, d, seed=seed)
        for work, seconds in {
            "Ridge leave-one-out": _contest(X, y, LAMS, standardize=False),
            "Ridge leave-one-out, standardized": _contest(unscaled(X), y, n * LAMS, True),
        }.items():
            for solver in seconds:
                row = {"work": work, "workload": f"{n:,}×{d:,}", "solver": solver}
                rows.append(row | {"seconds": seconds[solver]})
    return rows


def _contest(X: Any, y: np.ndarray, lams: np.ndarray, standardize: bool) -> dict[str, float]:
    """Both must choose the same penalty and report the same error."""
    peer = RidgeCV(lams)
    model = make_pipeline(StandardScaler(), peer) if standardize else peer
    theirs, _ = best_within(2, partial(model.fit, X, y))
    with warnings.catch_warnings(action="ignore"):
        ours, result = best_within(2, partial(ridge.cv, X, y, lams, standardize=standardize))
    np.testing.assert_allclose([result.lam, result.mse.min()], [peer.alpha_, -peer.best_score_])
    return {"hwlib": ours, "scikit-learn": theirs}

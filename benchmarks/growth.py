"""Time and memory of a Lasso path on each kind of workload, and at ten times its size."""

from functools import partial
from typing import Any

from benchmarks.timing import best_of, peak_mb
from benchmarks.workloads import chained, power_law, tall_dense
from hwlib import lasso

KINDS = {  # each takes the multiple of its size
    "tall dense": lambda k, seed: tall_dense(4_000 * k, seed=seed),
    "text": lambda k, seed: power_law(30_000 * k, 2_500, 2_250_000 * k, 1e-3, seed),
    "wide dense": lambda k, seed: chained(300, 20_000 * k, seed=seed),
    "wide sparse": lambda k, seed: power_law(20_000 * k, 50_000 * k, 1_000_000 * k, 2e-2, seed),
}


def measure(seed: int = 0) -> list[dict[str, Any]]:
    rows = []
    for kind, make in KINDS.items():
        for multiple in 1, 10:
            X, y, ratio = make(multiple, seed)
            solve = partial(lasso.path, X, y, ratio=ratio)
            memory = peak_mb(solve)
            seconds, path = best_of(2, solve)
            assert path.converged.all()
            name = "{} {:,}×{:,}".format(kind, *X.shape)
            rows.append(
                {"work": "Lasso path", "workload": name, "seconds": seconds, "peak_mb": memory}
            )
    return rows

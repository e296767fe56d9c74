"""Ridge regression: minimize |y - X w - w0|² + lam |w|², where the offset w0 is not penalized.

`lam` is the homework's δ². Every function takes these options:

- `intercept=False` fixes w0 at 0.
- `standardize=True` penalizes the weights of columns scaled to unit variance (to unit mean square
  without an intercept). `w` and `w0` are still in the data's own units.
- `sample_weight` multiplies each row's squared residual.
"""

from typing import Any

import numpy as np

from hwlib.linear.data import Data
from hwlib.linear.design import Design
from hwlib.linear.folds import choose, fold_errors
from hwlib.linear.inputs import check_number, check_vector
from hwlib.linear.results import CrossValidation, Fit, Path, warn_unless_converged
from hwlib.ridge.solvers import solve
from hwlib.ridge.spectrum import Spectrum

__all__ = ["cv", "fit", "path"]

MAX_REFIT_WORK = 1e12  # n² d min(n, d), for leave-one-out with standardize=True


def fit(
    X: Any,
    y: Any,
    lam: float,
    intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Fit:
    """Solve at one penalty. At `lam=0` this is least squares, with the shortest w in a tie."""
    design = Design(Data.checked(X, y, sample_weight), intercept, standardize)
    return _path(design, standardize, np.array([check_number("lam", lam)]))[0]


def path(
    X: Any,
    y: Any,
    lams: Any = None,
    intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> Path:
    """Solve at each of `lams`: by default 100 penalties, from heavy shrinkage to almost none."""
    design = Design(Data.checked(X, y, sample_weight), intercept, standardize)
    return _path(design, standardize, _grid(design, lams))


def cv(
    X: Any,
    y: Any,
    lams: Any = None,
    folds: Any = None,
    seed: int = 0,
    intercept: bool = True,
    standardize: bool = False,
    sample_weight: Any = None,
) -> CrossValidation:
    """Choose among `lams` by held-out error, and fit all rows at the best.

    `folds=None` is exact leave-one-out, at about the cost of one fit. Otherwise it is a count
    (rows are shuffled by `seed`) or a scikit-learn splitter. Each fold uses `lams` as they are,
    like scikit-learn's RidgeCV, and is standardized by its own training rows.
    """
    data = Data.checked(X, y, sample_weight)
    design = Design(data, intercept, standardize)
    lams, spectrum, n, d = _grid(design, lams), None, design.n, design.d
    if n < 2:
        raise ValueError("X needs at least 2 rows for cross-validation")
    if folds is None and not standardize:
        spectrum = Spectrum(design, lams.min())
        mse, se = spectrum.leave_one_out(lams)
    else:
        if folds is None and n * n * d * min(n, d) > MAX_REFIT_WORK:
            raise ValueError(
                f"Leave-one-out with standardize=True would refit {n:,} times: pass folds=10"
            )
        mse, se = fold_errors(
            data,
            len(data.y) if folds is None else folds,
            seed,
            lambda train: _path(Design(train, intercept, standardize), standardize, lams),
        )
    return choose(lams, mse, se, lambda best: _path(design, standardize, best, spectrum))


def _grid(design: Design, lams: Any) -> np.ndarray:
    if lams is not None:
        return check_vector("lams", lams, None, nonnegative=True).copy()
    norms = design.norms[design.alive] if design.alive.any() else np.ones(1)
    return np.geomspace(100 * norms.sum(), 1e-4 * np.median(norms), 100)


def _path(
    design: Design, standardize: bool, lams: np.ndarray, spectrum: Spectrum | None = None
) -> Path:
    W, objective, gap, sweeps, converged = solve(design, lams, spectrum)
    result = Path(
        "Ridge",
        lams,
        *design.restore(W),
        objective,
        gap,
        sweeps,
        converged,
        design.data.names,
        1 / design.scale if standardize else None,
    )
    return warn_unless_converged(result, "A larger lam makes the problem better conditioned.")

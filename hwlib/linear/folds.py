"""Cross-validation: splitting the rows, scoring the folds, and choosing a penalty."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from hwlib.linear.data import Data
from hwlib.linear.inputs import check_count
from hwlib.linear.results import CrossValidation, GridEdgeWarning, Path, holding_warnings, warn
from hwlib.runtime import each_block, progress, thread_count


def fold_errors(
    data: Data, folds: Any, seed: int, solve: Callable[[Data], Path]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean squared error over all held-out rows, and its standard error across the folds.

    `folds` is a count, a scikit-learn splitter, or a list of (train, test) row numbers.
    """
    held: list[tuple[str, type[Warning]]] = []

    def score(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, float] | None:
        if (held_out := data.rows(test)).total == 0:
            return None
        with holding_warnings(held):
            path = solve(data.rows(train))
        residuals = path.predict(held_out.X) - held_out.y[:, None]
        return np.average(residuals**2, axis=0, weights=held_out.weights), held_out.total

    # Small fits are mostly Python, which threads cannot share. Large ones would each copy X.
    at_once = min(thread_count(), 4) if 1e5 < data.X.size < 2e7 else 1
    splits = iter(progress(_splits(data, folds, seed), "folds"))
    scores: list[tuple[np.ndarray, float]] = []
    while batch := list(islice(splits, at_once)):
        scores += filter(None, each_block(lambda split: score(*split), batch))
    if not scores:
        raise ValueError("folds holds out no rows")
    if held:
        warn(f"In {len(held)} of {len(scores)} folds, such as this one: {held[0][0]}", held[0][1])
    errors, sizes = zip(*scores, strict=True)
    mse = np.average(errors, axis=0, weights=sizes)
    variance = np.average((np.array(errors) - mse) ** 2, axis=0, weights=sizes)
    return mse, np.sqrt(variance / max(len(sizes) - 1, 1))


def _splits(data: Data, folds: Any, seed: int) -> Iterable[Any]:
    """A count gives the folds of scikit-learn's shuffled KFold, without the wait to import it."""
    if np.isscalar(folds) or folds is None:
        rows = np.arange(len(data.y))
        count = check_count("folds", folds, 2, len(rows))
        tests = np.array_split(np.random.RandomState(seed).permutation(rows), count)
        return ((np.delete(rows, test), np.sort(test)) for test in tests)
    return folds.split(data.X, data.y) if hasattr(folds, "split") else folds


def choose(
    lams: np.ndarray, mse: np.ndarray, se: np.ndarray, refit: Callable[[np.ndarray], Path]
) -> CrossValidation:
    """Pick the penalty of least error (the largest, in a tie) and apply the one-SE rule."""
    best = np.lexsort((-lams, mse))[0]
    lam, lam_1se = float(lams[best]), float(lams[mse <= mse[best] + se[best]].max())
    if lam in (lams.min(), lams.max()) and mse.min() < mse.max():
        edge = "largest" if lam == lams.max() else "smallest"
        message = f"The least error is at the edge of the grid: {lam:.4g} is the {edge} of lams."
        warn(message, GridEdgeWarning)
    fits = refit(np.unique([lam, lam_1se]))
    return CrossValidation(lams, mse, se, lam, lam_1se, fits[0], fits[-1])

"""Cross-validation: splitting the rows, scoring the folds, and choosing a penalty."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from hwlib.linear import grids
from hwlib.linear.condensed import condensed_folds
from hwlib.linear.data import Data
from hwlib.linear.inputs import check_count
from hwlib.linear.results import (
    CrossValidation,
    GridEdgeWarning,
    Held,
    Path,
    holding_warnings,
    warn,
)
from hwlib.runtime import each_block, progress, thread_count

Errors = tuple[np.ndarray, np.ndarray]  # mean squared errors, and their standard errors
Splits = Callable[[], Iterable[Any]]  # gives the same (train, test) row numbers at each call

MAX_EXTENSIONS = 4  # of a default grid, each to a hundredth of its last penalty


def cross_validate(
    lams: np.ndarray,
    errors: Callable[[np.ndarray], Errors],
    refit: Callable[[np.ndarray], Path],
    extend: bool,
) -> CrossValidation:
    """Pick the penalty of least error (the largest, in a tie) and apply the one-SE rule.

    With `extend`, the grid goes on for as long as the error keeps falling.
    """
    mse, se = errors(lams)
    levelled_off = False
    for _ in range(MAX_EXTENSIONS if extend else 0):
        more = grids.further(lams, mse)
        if levelled_off := more.size == 0:
            break
        more_mse, more_se = errors(more)
        lams, mse, se = np.r_[lams, more], np.r_[mse, more_mse], np.r_[se, more_se]

    best = np.lexsort((-lams, mse))[0]
    lam, lam_1se = float(lams[best]), float(lams[mse <= mse[best] + se[best]].max())
    fits = refit(np.unique([lam, lam_1se]))
    at_edge = lam == lams.max() or (lam == lams.min() and not levelled_off)
    if at_edge and mse.min() < mse.max():
        edge = "largest" if lam == lams.max() else "smallest"
        message = f"The least error is at the edge of the grid: {lam:.4g} is the {edge} of lams."
        if not fits[0].w.any():
            message = f"No feature beat the mean: at the best penalty, {lam:.4g}, w is all 0."
        warn(message, GridEdgeWarning)
    return CrossValidation(lams, mse, se, lam, lam_1se, fits[0], fits[-1])


def fold_errors(data: Data, splits: Splits, solve: Callable[[Data], Path]) -> Errors:
    """The mean squared error over all held-out rows, and its standard error across the folds."""
    held: Held = []
    condensed = condensed_folds(data, splits())

    def score(fold: Any) -> tuple[np.ndarray, float] | None:
        train, held_out = fold if condensed else map(data.rows, fold)
        if held_out.total == 0:
            return None
        with holding_warnings(held):
            path = solve(train)
        residuals = path.predict(held_out.X) - held_out.y[:, None]
        return np.average(residuals**2, axis=0, weights=held_out.weights), held_out.total

    # Small fits are mostly Python, which threads cannot share. Large ones would each copy X.
    at_once = min(thread_count(), 4) if 1e5 < data.X.size < 2e7 else 1
    waiting = iter(progress(condensed or splits(), "folds"))
    scores: list[tuple[np.ndarray, float]] = []
    while batch := list(islice(waiting, at_once)):
        scores += filter(None, each_block(score, batch))
    if not scores:
        raise ValueError("folds holds out no rows")
    if held:
        message, category = held[0]
        warn(f"In {len(held)} of {len(scores)} folds, such as this one: {message}", category)
    errors, sizes = zip(*scores, strict=True)
    mse = np.average(errors, axis=0, weights=sizes)
    variance = np.average((np.array(errors) - mse) ** 2, axis=0, weights=sizes)
    return mse, np.sqrt(variance / max(len(sizes) - 1, 1))


def check_folds(data: Data, folds: Any, seed: int) -> Splits:
    """From a count, a label for each row, a scikit-learn splitter, or (train, test) pairs."""
    n = len(data.y)
    if np.isscalar(folds) or folds is None:
        # These are the folds of scikit-learn's shuffled KFold, without the wait to import it.
        count, shuffled = (
            check_count("folds", folds, 2, n),
            np.random.RandomState(seed).permutation(n),
        )
        tests = [np.sort(test) for test in np.array_split(shuffled, count)]
    else:
        folds = list(folds.split(data.X, data.y) if hasattr(folds, "split") else folds)
        if not folds or isinstance(folds[0], tuple | list | np.ndarray):
            pairs = [_check_pair(pair, n) for pair in folds]
            return lambda: pairs
        tests = _by_label(folds, n)
    return lambda: ((np.delete(np.arange(n), test), test) for test in tests)


def _by_label(labels: list[Any], n: int) -> list[np.ndarray]:
    if len(labels) != n:
        raise ValueError(f"folds has {len(labels)} labels, but X calls for {n}")
    rows: dict[Any, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    for label, members in rows.items():
        if label is None or str(label == label) != "True":  # NaN gives False, and pd.NA itself
            raise ValueError(f"folds has no label at position {members[0]}")
    if len(rows) < 2:
        raise ValueError("folds needs at least 2 different labels")
    return [np.array(members) for members in rows.values()]


def _check_pair(pair: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        train, test = (np.arange(n)[np.asarray(rows) if len(rows) else []] for rows in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"folds must hold pairs of (train, test) row numbers: {error}") from None
    if train.size == 0:
        raise ValueError("folds has a pair with no rows to train on")
    return train, test

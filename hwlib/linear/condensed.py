"""A few made-up rows that stand for many.

Squared error sees the data only through their count, means and covariances. So a fold of very tall
data can be replaced by about 2d rows that share those, and each row of X is then read once in a
whole cross-validation, not once for every fold.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hwlib.linear import triangle
from hwlib.linear.data import Data
from hwlib.linear.design import Design
from hwlib.runtime import each_block

LEAST_SAVING = 4  # times fewer rows, for which it is worth the trouble
LEAST_ENTRIES = 1e5


def condensed_folds(data: Data, splits: Iterable[Any]) -> Iterator[tuple[Data, Data]] | None:
    """Each fold's training and test data, if X is very tall and each trains on all the others."""
    n, d = data.X.shape
    if not isinstance(data.X, np.ndarray) or n * d < LEAST_ENTRIES:
        return None
    tests = []
    for train, test in splits:
        if len(test) < LEAST_SAVING * 2 * (d + 1) or not _each_row_once([train, test], n):
            return None
        tests.append(test)
    if not _each_row_once(tests, n):
        return None
    parts = each_block(lambda test: _condense(data.rows(test)), tests)
    return ((_stack(parts[:k] + parts[k + 1 :]), part) for k, part in enumerate(parts))


def _each_row_once(groups: list[np.ndarray], n: int) -> bool:
    return bool(groups) and (np.bincount(np.concatenate(groups), minlength=n) == 1).all()


def _condense(data: Data) -> Data:
    """The mean plus and minus each row of a Cholesky factor; or the data, if that is inexact."""
    if data.total == 0:
        return data
    design = Design(data, intercept=True)
    gram, centring = design.with_y(design.gram())
    varying = np.append(design.alive, design.yy > 0)
    gram, centring = gram[np.ix_(varying, varying)], centring[varying]
    R = triangle.by_cholesky(gram, centring) if varying.any() else None
    if R is None:
        return data
    spread = np.zeros((len(R), design.d + 1))
    spread[:, varying] = R * np.sqrt(len(R) / data.total)
    rows = np.append(design.means, design.y_mean) + np.vstack([spread, -spread])
    return Data(rows[:, :-1], rows[:, -1], np.full(len(rows), data.total / len(rows)), data.names)


def _stack(parts: list[Data]) -> Data:
    weights = [np.ones(len(part.y)) if part.weights is None else part.weights for part in parts]
    X, y = np.vstack([part.X for part in parts]), np.concatenate([part.y for part in parts])
    return Data(X, y, np.concatenate(weights), parts[0].names)

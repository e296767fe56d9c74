"""The homework's division of the rows, and column scales that only the training rows decide."""

from typing import Any

import numpy as np
from scipy import sparse

SHAPES = {"upvote": (6_000, 1_000), "star": (45_000, 2_500)}  # the course's sizes
MIN_ROWS = 12


def split(n: int) -> tuple[slice, slice, slice]:
    """Training, validation and test rows: the first two thirds, then the two halves of the rest.

    That is the homework's 4,000, 1,000 and 1,000 of 6,000, and 30,000, 7,500 and 7,500 of 45,000.
    """
    if n < MIN_ROWS:
        raise ValueError(f"{n} rows are too few to split in three: it takes {MIN_ROWS}")
    first = 2 * n // 3
    second = (first + n) // 2
    return slice(0, first), slice(first, second), slice(second, n)


def cut(X: np.ndarray, y: np.ndarray, n_train: int) -> tuple[np.ndarray, ...]:
    """Xtrain, Xtest, ytrain and ytest, for a notebook that must not show how they are made."""
    return X[:n_train], X[n_train:], y[:n_train], y[n_train:]


def standardize(Xtrain: np.ndarray, Xtest: np.ndarray, ytrain: np.ndarray) -> tuple[Any, ...]:
    """Both sets of inputs on the training rows' scale, the mean of ytrain, and ytrain centred."""
    mean = Xtrain.mean(axis=0)
    scale = np.where(np.ptp(Xtrain, axis=0) > 0, Xtrain.std(axis=0), 1.0)
    return (Xtrain - mean) / scale, (Xtest - mean) / scale, ytrain.mean(), ytrain - ytrain.mean()


def normalize(X: Any) -> Any:
    """Give each column length 1 over the training rows, after centring it there if it is dense."""
    train = split(X.shape[0])[0]
    if not sparse.issparse(X):
        X = X - X[train].mean(axis=0)
        return X / np.linalg.norm(X[train], axis=0)
    X = sparse.csc_array(X, dtype=float, copy=True)
    X.data /= np.repeat(np.sqrt(X[train].power(2).sum(axis=0)), np.diff(X.indptr))
    return X

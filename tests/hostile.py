"""Small generated problems with the flaws of real tables, and exact arithmetic to judge fits by."""

from dataclasses import dataclass

import mpmath
import numpy as np

DIGITS = 120


def seconds(X, y, j, rng):
    X[:, j] = 1.7e9 + rng.integers(0, 10**8, len(X))


def nanoseconds(X, y, j, rng):
    X[:, j] = (1.6e9 + rng.integers(0, 10**8, len(X))) * 1e9


def start_and_end(X, y, j, rng):
    """Two timestamps whose small difference is what matters."""
    seconds(X, y, j - 1, rng)
    duration = rng.integers(5, 60, len(X))
    X[:, j] = X[:, j - 1] + duration
    y += duration / 10


def mixed_units(X, y, j, rng):
    X *= 10.0 ** rng.integers(-5, 7, X.shape[1])


def sentinel(X, y, j, rng):
    X[rng.integers(len(X)), j] = rng.choice([999999, -9999, 99999999])


def sentinel_in_y(X, y, j, rng):
    y[rng.integers(len(y))] = 999999


def near_duplicate(X, y, j, rng):
    """The same column, saved once in single precision."""
    X[:, j] = np.float32(X[:, j - 1])


def duplicate(X, y, j, rng):
    X[:, j] = X[:, j - 1]


def repeated_row(X, y, j, rng):
    X[-1] = X[0]


def lone_flag(X, y, j, rng):
    """A category with one member, whose row has leverage 1."""
    X[:, j] = np.arange(len(X)) == rng.integers(len(X))


def both_flags(X, y, j, rng):
    """Indicators that add up to the offset's column."""
    X[:, j] = rng.random(len(X)) < 0.5
    X[:, j - 1] = 1 - X[:, j]


def constant(X, y, j, rng):
    X[:, j] = 0.1


FLAWS = [
    seconds, nanoseconds, start_and_end, mixed_units, sentinel, sentinel_in_y, near_duplicate,
    duplicate, repeated_row, lone_flag, both_flags, constant,
]  # fmt: skip


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    flaws: list[str]


def case(seed):
    """A tall, nearly square or wide problem with one or two flaws, and at times zero weights."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(6, 13))
    d = int(rng.choice([2, 3, n - 2, n - 1, n, n + 3]))
    X = rng.normal(size=(n, d))
    y = 1 + X[:, :2] @ rng.normal(0, 3, 2) + rng.normal(0, 0.3, n)
    flaws = [FLAWS[seed % len(FLAWS)], rng.choice(FLAWS)][: rng.integers(1, 3)]
    for flaw in flaws:
        flaw(X, y, rng.integers(d), rng)
    weights = None
    if rng.random() < 0.3:
        weights = rng.permutation(np.r_[0, 0, rng.uniform(0.1, 5, n - 2)])
    return Case(X, y, weights, [flaw.__name__ for flaw in flaws])


def exact(values):
    """An array of mpmath numbers. Compute with it under `mpmath.workdps(DIGITS)`."""
    return np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(values, float))


def solve(A, b):
    return np.array(list(mpmath.lu_solve(mpmath.matrix(A.tolist()), mpmath.matrix(list(b)))))


def centred(X, y, weights=None, intercept=True):
    """Exact Z and v, for which |v - Z w|² is the weighted squared error at the best offset.

    Also the means of X and y that were taken off.
    """
    X, y, weights = exact(X), exact(y), exact(np.ones(len(y)) if weights is None else weights)
    means, mean = (weights @ A / weights.sum() * int(intercept) for A in (X, y))
    root = np.array([mpmath.sqrt(weight) for weight in weights])
    return (X - means) * root[:, None], (y - mean) * root, means, mean


def spectra(n, d, seed):
    """Smooth curves at d wavelengths, saved to five decimals, so all the columns are alike."""
    rng = np.random.default_rng(seed)
    bands = np.cos(np.outer(np.arange(25), np.linspace(0, 3, d)))
    amounts = rng.normal(size=(n, 25))
    X = 3 + amounts * 0.5 * 0.6 ** np.arange(25) @ bands
    return X.round(5), 18 + amounts[:, :12] @ rng.normal(size=12) + rng.normal(0, 0.6, n)

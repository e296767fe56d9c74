"""Columns so long, beside their thresholds, that rounding error swamps their slopes.

A timestamp at a small penalty is such a *heavy* column. No float64 weight brings its slope within
the threshold, and no sum could show that it had. A Gram matrix also loses the small difference of
two such columns. So when descent has done its best, one Newton step is taken on them by QR. It
gives better weights, and a dual point whose heavy slopes are right by construction.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import linalg

from hwlib.lasso.kernels import Fits
from hwlib.linear.design import Design

NEGLIGIBLE = 0.01  # rounding error that is under this share of `tol` needs no special care
LARGE_QR = 1e8  # multiply-adds, which are spent only after stricter descent has failed twice
MAX_ENTRIES = 2**26  # of the heavy columns, which are held dense


def wanted_slopes(W: ndarray, slopes: ndarray, thresholds: ndarray) -> ndarray:
    """At the minimum a slope is within its threshold, and on it where the weight is nonzero."""
    return np.where(W == 0, slopes.clip(-thresholds, thresholds), np.sign(W) * thresholds)


class Basis(NamedTuple):
    """Q R is the `features`' columns, each divided by its size."""

    features: ndarray
    Q: ndarray
    R: ndarray
    spread: float  # how many times a rounding error in those columns can show in Q


class Heavy:
    """Takes these steps. Neighbouring penalties often have the same heavy columns, and one QR."""

    def __init__(self, design: Design, half_penalty: ndarray, tol: float) -> None:
        self.design, self.half_penalty, self.tol = design, half_penalty, tol
        self._latest: tuple[ndarray, Basis] | None = None

    def newton_step(
        self, fits: Fits, row: int, slopes: ndarray, index: ndarray
    ) -> tuple[ndarray, float] | None:
        """New weights and a lower bound on the minimum, if any column at `index` is heavy."""
        design, w, thresholds = self.design, fits.W[row], fits.lams[row] * self.half_penalty
        r_error = design.rounding * (design.y_size + np.abs(w) @ design.sizes)
        errors = r_error * design.sizes
        active = (w != 0) | (np.abs(slopes) + errors > thresholds)
        # Shrinking the dual point by a share s adds about s * penalty + s² * rss to the gap.
        shares, penalty = errors / thresholds, 2 * np.abs(w) @ thresholds
        swamped = (
            shares * penalty / fits.objective[row] + shares.clip(0, 1) ** 2 > NEGLIGIBLE * self.tol
        )
        heavy = index[(active & swamped & design.alive)[index]]
        if not 0 < heavy.size * design.n <= MAX_ENTRIES:
            return None
        if heavy.size**2 * design.n > LARGE_QR and fits.failures[row] < 2:
            return None
        heavy, Q, R, spread = self._basis(heavy)
        sizes = design.sizes[heavy]

        # The heavy slopes fix the part of θ along Q. The rest of it is the residual's.
        wanted = wanted_slopes(w[heavy], slopes[heavy], thresholds[heavy])
        along = linalg.solve_triangular(R, wanted / sizes, trans="T", check_finite=False)
        r = design.y - design.predict(w[None])[0]
        move = r @ Q - along
        theta = r - Q @ move
        theta -= Q @ (theta @ Q - along)  # again, since r may have been far longer
        step = linalg.solve_triangular(R, move, check_finite=False) / sizes
        v = w.copy()
        v[heavy] += step

        # θ is within `doubt` of a point with exactly the wanted slopes, and y = θ + Z v.
        length = np.linalg.norm(theta)
        doubt = design.rounding * length * (1 + spread)
        slopes, errors = design.correlate(theta[None])[0], doubt * design.sizes
        slopes[heavy], errors[heavy] = wanted, 0
        shrink = 1 / max(1, ((np.abs(slopes) + errors) / thresholds).max())
        y_error = r_error + design.rounding * np.abs(step) @ sizes + doubt
        theta_y = length * (length - 2 * y_error) + v @ slopes - np.abs(v) @ errors
        minimum = shrink * (2 * theta_y - shrink * length**2)

        v[heavy] = _best_stop(w[heavy], step, thresholds[heavy], move, r @ Q)
        return v, minimum

    def _basis(self, heavy: ndarray) -> Basis:
        """For as many of the heavy columns as are independent."""
        if self._latest is None or not np.array_equal(heavy, self._latest[0]):
            columns = self.design.columns(heavy).dense() / self.design.sizes[heavy]
            Q, R, order = linalg.qr(columns, mode="economic", pivoting=True)
            rank = max(np.sum(np.abs(R.diagonal()) > 100 * self.design.rounding), 1)
            R = np.asfortranarray(R[:rank, :rank])
            spread = np.linalg.norm(linalg.lapack.dtrtri(R)[0], axis=1).sum()
            self._latest = heavy, Basis(heavy[order[:rank]], Q[:, :rank], R, spread)
        return self._latest[1]


def _best_stop(
    w: ndarray, step: ndarray, thresholds: ndarray, move: ndarray, r: ndarray
) -> ndarray:
    """The best of w + t step, for t = 1 or where a weight reaches zero.

    In the coordinates of Q, the residual there is r - t move.
    """
    crossing = np.flatnonzero(w * (w + step) < 0)
    stops = np.append(-w[crossing] / step[crossing], 1.0)[:, None]
    W = w + stops * step
    W[np.arange(len(crossing)), crossing] = 0
    return W[np.argmin(((r - stops * move) ** 2).sum(axis=1) + 2 * np.abs(W) @ thresholds)]

"""Columns so long, beside their thresholds, that rounding error swamps their slopes.

A timestamp at a small penalty is such a *heavy* column. No float64 weight brings its slope within
the threshold, and no sum could show that it had. A Gram matrix also loses the small difference of
two such columns. So when descent has done its best, Newton steps are taken on them by QR. Each
gives better weights, and a dual point whose heavy slopes are right by construction.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import linalg

from hwlib.linear.design import Design

NEGLIGIBLE = 0.01  # rounding error that is under this share of `tol` needs no special care


def wanted_slopes(W: ndarray, slopes: ndarray, thresholds: ndarray) -> ndarray:
    """At the minimum a slope is within its threshold, and on it where the weight is nonzero."""
    return np.where(W == 0, slopes.clip(-thresholds, thresholds), np.sign(W) * thresholds)


class Basis(NamedTuple):
    """Q R is the `features`' columns, each divided by its size."""

    features: ndarray
    Q: ndarray
    R: ndarray
    spread: float  # how many times a rounding error in those columns can show in Q


class Point(NamedTuple):
    """Where a step starts."""

    w: ndarray
    slopes: ndarray
    objective: float


class Step(NamedTuple):
    """New weights, with the slopes of a dual point and its lower bound on the minimum."""

    w: ndarray
    slopes: ndarray
    minimum: float


class Heavy:
    """Takes these steps. Neighbouring penalties often have the same heavy columns, and one QR."""

    def __init__(self, design: Design, half_penalty: ndarray, tol: float) -> None:
        self.design, self.half_penalty, self.tol = design, half_penalty, tol
        self._latest: tuple[ndarray, Basis] | None = None

    def active(self, fit: Point, lam: float, index: ndarray) -> ndarray:
        """Those of the columns at `index` whose weights are nonzero, or may have to be."""
        design = self.design
        errors = design.rounding * fit.objective**0.5 * design.sizes
        active = (fit.w != 0) | (np.abs(fit.slopes) + errors > lam * self.half_penalty)
        return index[(active & design.alive)[index]]

    def among(self, index: ndarray, fit: Point, lam: float) -> ndarray:
        """Those of the columns at `index` that are heavy."""
        thresholds = lam * self.half_penalty
        # Shrinking the dual point by a share s adds about s * penalty + s² * rss to the gap.
        shares = (self._r_error(fit.w) * self.design.sizes / thresholds)[index]
        penalty = 2 * np.abs(fit.w) @ thresholds
        added = shares * penalty / fit.objective + shares.clip(0, 1) ** 2
        return index[added > NEGLIGIBLE * self.tol]

    def newton_step(self, fit: Point, lam: float, heavy: ndarray) -> Step:
        design, w, thresholds = self.design, fit.w, lam * self.half_penalty
        basis = self._basis(heavy)
        heavy, Q, R, spread = basis
        sizes = design.sizes[heavy]

        # The heavy slopes fix the part of θ along Q. The rest of it is the residual's.
        wanted = wanted_slopes(w[heavy], fit.slopes[heavy], thresholds[heavy])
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
        close = (np.abs(slopes) + errors > thresholds).nonzero()[0][: len(heavy)]
        errors[close] = np.fmin(errors[close], design.rounding * length * self._sway(basis, close))
        shrink = 1 / max(1, ((np.abs(slopes) + errors) / thresholds).max())
        y_error = self._r_error(w) + design.rounding * np.abs(step) @ sizes + doubt
        theta_y = length * (length - 2 * y_error) + v @ slopes - np.abs(v) @ errors
        minimum = shrink * (2 * theta_y - shrink * length**2)

        v[heavy] = _best_stop(w[heavy], step, thresholds[heavy], move, r @ Q)
        # A weight that is held at zero, against the step, is to be left out of the next.
        slopes[heavy[(v[heavy] == 0) & (step * wanted < 0)]] = 0
        return Step(v, slopes, minimum)

    def _r_error(self, w: ndarray) -> float:
        return self.design.rounding * (self.design.y_size + np.abs(w) @ self.design.sizes)

    def _sway(self, basis: Basis, others: ndarray) -> ndarray:
        """How many times an error in the heavy slopes can show in these columns' slopes.

        It is their weights in a regression on the heavy columns, which is itself rounded.
        """
        design, columns = self.design, self.design.columns(others).dense()
        weights = linalg.solve_triangular(basis.R, basis.Q.T @ columns, check_finite=False)
        rounding = design.rounding * basis.spread**2
        return (np.abs(weights).sum(axis=0) + design.sizes[others]) * (1 + rounding)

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
    """The best of w + t step, for t = 1, t = 0, or where a weight reaches zero.

    In the coordinates of Q, the residual there is r - t move.
    """
    crossing = np.flatnonzero(w * (w + step) < 0)
    stops = np.append(-w[crossing] / step[crossing], [1.0, 0.0])[:, None]
    W = w + stops * step
    W[np.arange(len(crossing)), crossing] = 0
    return W[np.argmin(((r - stops * move) ** 2).sum(axis=1) + 2 * np.abs(W) @ thresholds)]

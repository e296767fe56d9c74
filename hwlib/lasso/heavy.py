"""Columns so long, beside their thresholds, that rounding error swamps their slopes.

A timestamp at a small penalty is such a *heavy* column. No float64 weight brings its slope within
the threshold, and no sum could show that it had. A Gram matrix also loses the small difference of
two such columns. So when descent has done its best, one Newton step is taken on them by QR. It
gives better weights, and a dual point whose heavy slopes are right by construction.
"""

import numpy as np
from numpy import ndarray
from scipy import linalg

from hwlib.lasso.working_set import WorkingSet

NEGLIGIBLE = 0.01  # rounding error that is under this share of `tol` needs no special care
MAX_ENTRIES = 2**26  # of the heavy columns, which are held dense


def wanted_slopes(W: ndarray, slopes: ndarray, thresholds: ndarray) -> ndarray:
    """At the minimum a slope is within its threshold, and on it where the weight is nonzero."""
    return np.where(W == 0, slopes.clip(-thresholds, thresholds), np.sign(W) * thresholds)


def newton_on_heavy(
    working: WorkingSet, lam: float, w: ndarray, slopes: ndarray, tol: float
) -> tuple[ndarray, float] | None:
    """New weights on the working set and a lower bound on the minimum, if any column is heavy."""
    design, index = working.design, working.index
    sizes, thresholds = design.sizes[index], lam * working.half_penalty[index]
    r_error = design.rounding * (design.y_size + np.abs(w) @ sizes)
    active = (w != 0) | (np.abs(slopes[index]) + r_error * sizes > thresholds)
    swamped = r_error * sizes > NEGLIGIBLE * tol * thresholds
    heavy = np.flatnonzero(active & swamped & design.alive[index])
    if not 0 < heavy.size * design.n <= MAX_ENTRIES:
        return None
    columns = working.columns.columns(heavy).dense() / sizes[heavy]
    Q, R, order = linalg.qr(columns, mode="economic", pivoting=True)
    rank = max(np.sum(np.abs(R.diagonal()) > 100 * design.rounding), 1)
    Q, R, heavy = Q[:, :rank], R[:rank, :rank], heavy[order[:rank]]

    # The heavy slopes fix the part of θ along Q. The rest of it is the residual's.
    wanted = wanted_slopes(w, slopes[index], thresholds)[heavy]
    along = linalg.solve_triangular(R, wanted / sizes[heavy], trans="T")
    r = design.y - working.columns.predict(w[None])[0]
    move = r @ Q - along
    theta = r - Q @ move
    theta -= Q @ (theta @ Q - along)  # again, since r may have been far longer
    step = np.zeros_like(w)
    step[heavy] = linalg.solve_triangular(R, move) / sizes[heavy]

    # Rounding in Q leaves θ within `doubt` of a point with exactly the wanted slopes.
    length = np.linalg.norm(theta)
    doubt = design.rounding * length * (1 + rank**0.5 / linalg.svdvals(R)[-1])
    slopes, errors = design.correlate(theta[None])[0], doubt * design.sizes
    slopes[index[heavy]], errors[index[heavy]] = wanted, 0
    shrink = lam / max(lam, ((np.abs(slopes) + errors) / working.half_penalty).max())
    v = w + step  # y = θ + Z v, to within `y_error`
    y_error = r_error + design.rounding * np.abs(step) @ sizes + doubt
    theta_y = length * (length - 2 * y_error) + v @ slopes[index] - np.abs(v) @ errors[index]
    minimum = shrink * (2 * theta_y - shrink * length**2)
    return _best_stop(w, step, thresholds, move, r @ Q), minimum


def _best_stop(
    w: ndarray, step: ndarray, thresholds: ndarray, move: ndarray, r: ndarray
) -> ndarray:
    """The best of w + t step, for t = 1 or where a weight reaches zero. r becomes r - t move."""
    crossing = np.flatnonzero(w * (w + step) < 0)
    stops = np.append(-w[crossing] / step[crossing], 1.0)[:, None]
    W = w + stops * step
    W[np.arange(len(crossing)), crossing] = 0
    return W[np.argmin(((r - stops * move) ** 2).sum(axis=1) + 2 * np.abs(W) @ thresholds)]

"""How far down a default grid of penalties must go.

A fixed ratio to the largest penalty serves ordinary data. It stops too soon where a feature that
matters needs a far larger weight than the others: a rate beside dollars, or the difference between
two timestamps. So the grid's last fit is examined for signal that the penalty still holds back.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from hwlib.linear import triangle
from hwlib.linear.design import Design
from hwlib.linear.results import Fit

NEGLIGIBLE = 1e-3  # a share of the error that is not worth a longer grid
EXACT_FIT = 1e-12  # a share of |y|² at which nothing is left to explain
CLOSE_FIT = 1e-4  # and one that will do, where no column in other units can be hiding in the rest
FEW_COLUMNS = 200  # for which least squares on a sample of the rows takes milliseconds


def counted_rows(design: Design) -> float:
    """A row of weight 3 counts as 3 rows, but weights that add up to 1 do not make one row."""
    return max(design.n, design.data.total)


def _mixed_units(lengths: np.ndarray) -> bool:
    return lengths.size > 0 and lengths.max() > 10 * lengths.min()


def lasso_end(design: Design, last: Fit, penalty_weights: np.ndarray, ratio: float) -> float:
    """The penalty at which a Lasso grid should end, given the fit at its present end."""
    alive, end = design.alive, last.lam
    w, p = last.w * alive, penalty_weights[alive]
    mixed = _mixed_units(np.sqrt(design.norms[alive]) / p)
    if (sample := _sample(design)) is not None:
        Z, y = sample
        end = min(end, _joint_end(design, Z, y - Z @ w[alive], lambda v: p @ np.abs(v), mixed))
    if not mixed:
        return end
    residual = design.y - design.predict(w[None])[0]
    if (rss := residual @ residual) <= EXACT_FIT * design.yy:
        return end
    # The share of the error that each column alone could remove, beside the best of d by chance.
    slopes = np.abs(design.correlate(residual[None])[0, alive])
    shares = slopes**2 / (design.norms[alive] * rss)
    chance = max(2 * np.log(design.d + 1) / counted_rows(design), NEGLIGIBLE)
    held = shares > chance
    # At these penalties their shares fall to that of chance. Go on 30 times further, or 3 if wide.
    released = 2 * slopes[held] / p[held] * np.sqrt(chance / shares[held])
    return min(end, 30 * ratio * released.min(initial=np.inf))


def ridge_end(design: Design, end: float) -> float:
    """The penalty at which a ridge grid should end, if the columns one by one call for `end`."""
    if (sample := _sample(design)) is None:
        return end
    Z, y = sample
    # `end` is a fair part of each column's squared length, so this is well conditioned.
    G = Z.T @ Z + end * len(y) / design.n * np.eye(Z.shape[1])
    residual = y - Z @ np.linalg.solve(G, y @ Z)
    mixed = _mixed_units(np.sqrt(design.norms[design.alive]))
    return min(end, _joint_end(design, Z, residual, lambda v: v @ v, mixed))


def _sample(design: Design) -> tuple[np.ndarray, np.ndarray] | None:
    """A few hundred rows of Z's live columns and of y, if least squares on them can be trusted."""
    if design.d > FEW_COLUMNS or design.n < 2 * design.d + 10 or not design.alive.any():
        return None
    rows = slice(None, None, max(design.n // max(300, 3 * design.d), 1))
    return design.by_rows()(rows)[:, design.alive], design.y[rows]


def _joint_end(
    design: Design,
    Z: np.ndarray,
    residual: np.ndarray,
    penalty: Callable[[np.ndarray], float],
    mixed_units: bool,
) -> float:
    """The penalty that frees signal which only several columns together reveal.

    If least squares takes far more off a sample's error than chance would, its step must be cheap.
    """
    (n, d), lengths = Z.shape, np.sqrt(design.norms[design.alive])
    if (R := triangle.by_cholesky(Z.T @ Z)) is not None:
        step = linalg.cho_solve((R, False), residual @ Z)
    else:
        step = linalg.lstsq(Z / lengths, residual, 1e-11, lapack_driver="gelsy")[0] / lengths
    error, gain = np.mean(residual**2), np.mean((Z @ step) ** 2)
    by_chance = (error - gain) * (d + 4 * np.sqrt(2 * d)) / (n - d)
    enough = EXACT_FIT if mixed_units else CLOSE_FIT
    if gain <= by_chance or error <= enough * design.yy / design.n:
        return np.inf
    # A penalty of c on the step adds about c² / gain to the error, which should be negligible.
    rest = max(error - gain, CLOSE_FIT * gain)
    return np.sqrt(NEGLIGIBLE * rest * gain) * design.n / penalty(step)


def further(lams: np.ndarray, mse: np.ndarray) -> np.ndarray:
    """More penalties for a falling grid, if its error is least at the end and still falling."""
    if len(lams) < 2 or mse[-1] > mse.min() or mse[-1] <= EXACT_FIT * mse.max():
        return lams[:0]
    step = lams[-1] / lams[-2]
    gain_down_to_zero = (mse[-2] - mse[-1]) * step / (1 - step)  # at the last slope
    if gain_down_to_zero <= NEGLIGIBLE * mse[-1]:
        return lams[:0]
    count = np.ceil(np.log(1e-2) / np.log(step))
    return lams[-1] * step ** np.arange(1, count + 1)

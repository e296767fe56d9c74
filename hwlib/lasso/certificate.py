"""The proof: an objective, and a lower bound on the minimum that allows for rounding error.

Take any vector θ whose slopes |z_j'θ| are all within their thresholds t_j. Then no objective is
below 2 θ'y - |θ|² (the dual, with u = 2θ). The best such *dual point* is the residual at the
minimum. Any other residual serves once it is shrunk by its largest violation. There are three:

- The fit's own. Its gap falls only as the square root of the fit's true error.
- That of a corrected fit (`_correct`), whose gap is in proportion to the true error.
- Where rounding error is as large as a threshold, one that meets it by construction (`heavy`).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy import linalg

from hwlib.lasso import costs
from hwlib.lasso.heavy import NEGLIGIBLE, Heavy, Point, wanted_slopes
from hwlib.lasso.kernels import Fits
from hwlib.lasso.working_set import WorkingSet
from hwlib.linear.design import Design
from hwlib.linear.products import combine
from hwlib.runtime import lean_kernel

RIDGE = 1e-5  # of its diagonal, added to a Gram matrix that may be singular, to factor it
FLOAT32_RANGE = 1e25  # of squared lengths, whose products it then holds with room to spare
OBJECTIVE_ERROR = 1e-9  # the share of an objective that may be rounding error, if it can be helped
LEAST_GAIN = 1e-13  # of y'y: a smaller fall in the objective is not worth another round
MAX_STEPS = 16  # on the heavy columns, before descent has another turn
AIM = 0.5  # of `tol`, for the corrected gaps
FIRST_GAIN_GOAL = 0.01  # of `tol`; the gaps that follow then adjust it


class Proof(NamedTuple):
    """Each field has a row or an entry for each fit."""

    slopes: ndarray  # of every feature
    failed: ndarray
    missing: ndarray  # whether the largest violation is outside the working set


class Bounds(NamedTuple):
    """Each field has an entry for each fit."""

    objective: ndarray
    minimum: ndarray  # a lower bound on it
    rounding: ndarray  # what rounding error adds to the difference, as a share of the objective
    missing: ndarray


class Scales(NamedTuple):
    """The thresholds, and what rounding errors are in proportion to (see `Design`)."""

    half_penalty: ndarray
    sizes: ndarray
    y_size: float
    rounding: float


class Best(NamedTuple):
    """The best weights, and the best lower bound, of all the attempts at one penalty."""

    w: ndarray
    objective: float
    minimum: float

    @property
    def gap(self) -> float:
        return max(self.objective - self.minimum, 0.0)

    def improved_by(self, fit: Point, minimum: float) -> "Best":
        minimum = np.fmax(self.minimum, minimum)
        if fit.objective < self.objective:
            return Best(fit.w, fit.objective, minimum)
        return self._replace(minimum=minimum)


class Prover:
    """Certifies fits on a working set against every feature."""

    def __init__(self, working: WorkingSet, tol: float) -> None:
        self.working, self.tol = working, tol
        self.design = design = working.design
        self.scales = Scales(working.half_penalty, design.sizes, design.y_size, design.rounding)
        self.heavy = Heavy(design, working.half_penalty, tol)
        self.best: dict[int, Best] = {}  # for the fits that `settle` has seen
        self.cholesky: ndarray | None = None
        self.gain_goal = 0.0  # at which descent may stop, and a corrected proof succeed

    def certify(self, fits: Fits, rows: ndarray) -> Proof:
        """Fill in these fits' objectives and gaps, in one pass over X or the Gram matrix."""
        lams, W = fits.lams[rows], self.working.weights(fits, rows)
        bounds, slopes = self._bounds(lams, W)
        gap = bounds.objective - bounds.minimum
        if self.cholesky is not None:
            corrected, _ = self._bounds(lams, self._correct(lams, W, slopes))
            gap = np.fmin(gap, bounds.objective - corrected.minimum)
            self.gain_goal *= np.clip(AIM * self.tol / (gap / bounds.objective).max(), 0.03, 3)
        elif self.working.complete and costs.correcting_pays(self.design.A, self.working.to_come):
            self._start_correcting()
        fits.objective[rows], fits.gap[rows] = bounds.objective, gap
        return Proof(slopes, gap > self.tol * bounds.objective, bounds.missing)

    def _bounds(self, lams: ndarray, W: ndarray) -> tuple[Bounds, ndarray]:
        """What the residuals of the rows of W prove, and their slopes."""
        design, working = self.design, self.working
        bounds = Bounds(*(np.empty(len(W)) for _ in Bounds._fields))
        if working.complete and working.gram is not None:
            # Quicker, but these are differences of larger numbers.
            slopes = design.Zy - combine(working.gram, W)
            rss = design.yy - np.vecdot(W, design.Zy + slopes)
            _bound(lams, W, working.index, rss, slopes, self.scales, True, bounds)
            if bounds.rounding.max() <= min(NEGLIGIBLE * self.tol, OBJECTIVE_ERROR):
                return bounds, slopes
        R = design.y - working.columns.predict(W)
        slopes = design.correlate(R)
        _bound(lams, W, working.index, np.vecdot(R, R), slopes, self.scales, False, bounds)
        return bounds, slopes

    def _start_correcting(self) -> None:
        """A correction is only a guess, which `_bounds` then judges, so single precision does."""
        squares = self.design.raw_norms + ~self.design.alive
        if not 1 / FLOAT32_RANGE < squares.min() <= squares.max() < FLOAT32_RANGE:
            return
        gram = self.working.narrow_gram.copy()
        gram[np.diag_indices_from(gram)] += RIDGE * squares
        cholesky, failed = linalg.lapack.spotrf(gram.T, lower=True, overwrite_a=True, clean=False)
        self.cholesky, self.gain_goal = cholesky, 0.0 if failed else FIRST_GAIN_GOAL * self.tol

    def _correct(self, lams: ndarray, W: ndarray, slopes: ndarray) -> ndarray:
        """Move the weights, whatever their signs, so that the slopes are as at the minimum."""
        thresholds = lams[:, None] * self.scales.half_penalty
        excess = slopes - wanted_slopes(W, slopes, thresholds)
        steps, _ = linalg.lapack.spotrs(self.cholesky, excess.T, lower=True)
        return W + steps.T

    def settle(self, fits: Fits, row: int, slopes: ndarray) -> None:
        """Help an unproved fit past rounding error. If it gains nothing, count a failure.

        Descent can undo such fine work, so the best that has been seen at this penalty is kept.
        """
        lam, index = fits.lams[row], self.working.index
        fit = Point(fits.W[row].copy(), slopes, fits.objective[row])
        best = self.best.get(row, Best(np.zeros_like(fit.w), self.design.yy, -math.inf))
        best = best.improved_by(fit, fit.objective - fits.gap[row])
        descended = best.objective
        tried: set[tuple] = set()
        while len(tried) < MAX_STEPS and best.gap > self.tol * best.objective:
            heavy = self.heavy.active(fit, lam, index)
            if not tried:  # a first step disturbs the other columns, so they join the next
                heavy = self.heavy.among(heavy, fit, lam)
            face = tuple(heavy), tuple(np.sign(fit.w[heavy]))  # which decides where a step aims
            if face in tried or not costs.qr_pays(self.design.n, len(heavy), fits.failures[row]):
                break
            tried.add(face)
            step = self.heavy.newton_step(fit, lam, heavy)
            bounds, _ = self._bounds(np.array([lam]), step.w[None, index])
            fit = Point(step.w, step.slopes, bounds.objective[0])
            best = best.improved_by(fit, np.fmax(step.minimum, bounds.minimum[0]))
        self.best[row] = best
        fits.W[row], fits.objective[row], fits.gap[row] = best.w, best.objective, best.gap
        if not descended - best.objective > self.tol * descended + LEAST_GAIN * self.design.yy:
            fits.failures[row] += 1


def gap_at_zero(design: Design, half_penalty: ndarray, lams: ndarray) -> ndarray:
    """The gaps of w = 0. From lambda_max up they would be 0, but that too has been rounded."""
    slopes = np.abs(design.Zy) + design.rounding * design.y_size * design.sizes
    surely_zero = (slopes / half_penalty).max()
    gap, doubtful = np.zeros(len(lams)), lams < surely_zero
    gap[doubtful] = (1 - lams[doubtful] / surely_zero) ** 2 * design.yy
    if design.free.size:  # then y is itself a rounded residual
        gap += 2 * design.rounding * design.y_size * design.yy**0.5
    return gap


@lean_kernel
def _bound(
    lams: ndarray,
    W: ndarray,
    index: ndarray,
    rss: ndarray,
    slopes: ndarray,
    scales: Scales,
    by_gram: bool,
    out: Bounds,
) -> None:
    """Take each residual as a dual point, given its sum of squares and every feature's slope."""
    for i in range(len(lams)):
        lam, size, penalty, wg = lams[i], scales.y_size, 0.0, 0.0
        for place, j in enumerate(index):
            size += abs(W[i, place]) * scales.sizes[j]
            penalty += 2 * lam * scales.half_penalty[j] * abs(W[i, place])
            wg += W[i, place] * slopes[i, j]
        # What rounding may add to the slope of a column of size 1, and to the sum of squares.
        slope_error = scales.rounding * (size if by_gram else math.sqrt(rss[i]))
        rss_error = slope_error * size + (scales.rounding * size) ** 2

        # The least lam with no violation: in the working set, anywhere, and allowing for rounding.
        inside = anywhere = at_worst = lam
        for j in index:
            inside = max(inside, abs(slopes[i, j]) / scales.half_penalty[j])
        for j in range(slopes.shape[1]):
            slope, half_penalty = abs(slopes[i, j]), scales.half_penalty[j]
            largest = slope + slope_error * scales.sizes[j]
            if largest > lam * half_penalty:
                anywhere = max(anywhere, slope / half_penalty)
                at_worst = max(at_worst, largest / half_penalty)

        shrink, ry = lam / at_worst, rss[i] + wg  # as y = r + Z w
        objective = rss[i] + penalty
        out.objective[i], out.missing[i] = objective, anywhere > inside
        # rss_error counts twice in 2 r'y, once in |r|², and once more for the objective's sake.
        out.minimum[i] = max(shrink * (2 * ry - shrink * rss[i]) - 3 * rss_error, 0.0) - rss_error
        out.rounding[i] = (4 * rss_error + (at_worst - anywhere) / lam * penalty) / abs(objective)

"""The outer loop: guess which features matter, solve on those, then verify on all of them.

Verifying takes a pass over X, which costs little more for several penalties than for one. So the
loop works on a batch of penalties at a time, and keeps each until its duality gap is small enough.
"""

from typing import Any

import numpy as np

from hwlib.lasso import kernels
from hwlib.lasso.working_set import WorkingSet
from hwlib.linear.data import Data
from hwlib.linear.design import Design
from hwlib.linear.inputs import check_count, check_number, check_vector
from hwlib.linear.results import Path, warn_unless_converged
from hwlib.ridge.solvers import solve as solve_ridge
from hwlib.runtime import progress, stop_if_cancelled

BATCH = 8
ROUGH = 1e-2
PATIENCE = 4  # times that a penalty may be solved and yet fail to verify, from rounding error


class Problem:
    """The Lasso on one data set, ready to be solved at any penalties."""

    def __init__(
        self, data: Data, intercept: bool, standardize: bool, penalty_weights: Any
    ) -> None:
        d = data.X.shape[1]
        self.p = np.ones(d)
        if penalty_weights is not None:
            self.p = check_vector("penalty_weights", penalty_weights, d, nonnegative=True)
        self.design = Design(data, intercept, standardize, free=self.p == 0)
        # A weight leaves zero when its slope z'r, times this, passes lam.
        self.reach = np.divide(2, self.p, out=np.zeros(d), where=self.design.alive)
        self.lambda_max = float(np.abs(self.design.Zy * self.reach).max())

    def solve(
        self, lams: np.ndarray, tol: float, max_sweeps: int, start: np.ndarray | None = None
    ) -> Path:
        tol, max_sweeps = check_number("tol", tol), check_count("max_sweeps", max_sweeps, 1, 10**9)
        design, count = self.design, len(lams)
        # From lambda_max up, w = 0 is exact.
        W, objective = np.zeros((count, design.d)), np.full(count, design.y @ design.y)
        gap, sweeps, converged = np.zeros(count), np.zeros(count, int), np.ones(count, bool)
        below = lams < self.lambda_max * (1 - 1e-13)
        if (zero := below & (lams == 0)).any():
            W[zero], objective[zero], _, _, converged[zero] = solve_ridge(design, np.zeros(1))
        todo = np.flatnonzero(below & ~zero)
        todo = todo[np.argsort(-lams[todo], kind="stable")]
        if todo.size:
            w = np.zeros(design.d) if start is None else start / design.scale * design.alive
            objective[todo], gap[todo], sweeps[todo] = self._descend(
                lams, todo, W, w, tol, max_sweeps
            )
            converged[todo] = gap[todo] <= tol * objective[todo]
        path = Path(
            "Lasso", lams, *design.restore(W), objective, gap, sweeps, converged, design.data.names
        )
        if sweeps.max() >= max_sweeps:
            return warn_unless_converged(path, "Raise max_sweeps or tol.")
        return warn_unless_converged(path, "Rounding error limits the gap: raise lam or tol.")

    def _descend(
        self,
        lams: np.ndarray,
        todo: np.ndarray,
        out: np.ndarray,
        start: np.ndarray,
        tol: float,
        max_sweeps: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Solve `lams[todo]`, which fall, into `out`; return their objectives, gaps and sweeps."""
        design, lams, count = self.design, lams[todo], len(todo)
        objective, gap = np.zeros(count), np.full(count, np.inf)
        sweeps, tries = np.zeros(count, int), np.zeros(count, int)
        working = WorkingSet(design, self.p, start, count)
        forecast = Forecast(self.lambda_max, design.Zy)
        pull = np.zeros(design.d)
        if start.any() and not working.complete:
            forecast = Forecast(lams[0], working.verify(working.trail[0][:1], lams[:1], tol)[1][0])
        size = max(BATCH, 2**22 // max(design.n, design.d)) if working.complete else BATCH
        unproved, crowded = np.arange(count), False
        with progress(None, "Lasso", total=count) as bar:
            while unproved.size:
                stop_if_cancelled()
                batch = unproved[:size]
                if not working.complete:
                    # Look ahead no further than the working set can be trusted.
                    batch = batch[
                        (sweeps[batch] > 0) | (lams[batch] > lams[batch[0]] / 2) & (not crowded)
                    ]
                    batch = batch if batch.size else unproved[:1]
                    ahead = np.abs(forecast.at(lams[batch[-1]])) * self.reach / lams[batch[-1]]
                    crowded = working.admit(np.maximum(pull, ahead))
                # While features queue to get in, a rough solution is enough to rank them.
                rough = crowded and len(batch) == 1 and tol < ROUGH
                goals = 0.9 * (ROUGH if rough else tol) * 0.1 ** tries[batch]
                W, made = np.zeros((len(batch), len(working.index))), sweeps[batch]
                W[made > 0] = out[todo[batch[made > 0], None], working.index]
                reached, finished = working.descend(
                    W, lams[batch], goals, made, max_sweeps, len(unproved)
                )
                sweeps[batch] = made
                batch, W = batch[:reached], W[:reached]
                out[todo[batch, None], working.index] = W

                rss, slopes = working.verify(W, lams[batch], tol)
                verdicts = np.empty((3, reached))
                kernels.certify(
                    W, working.index, rss, slopes, lams[batch], self.p, self.reach, verdicts, pull
                )
                objective[batch], gap[batch], outside = verdicts
                for lam, row in zip(lams[batch][-2:], slopes[-2:], strict=True):
                    forecast.see(lam, row)
                tries[batch] += (outside == 0) & (not rough) & (finished | (batch < batch[-1]))
                hopeful = (tries < PATIENCE) & (sweeps < max_sweeps)
                unproved = np.flatnonzero((gap > tol * objective) & hopeful)
                bar.update(count - len(unproved) - bar.n)
        return objective, gap, sweeps


class Forecast:
    """Slopes at a penalty to come, on the line through those at the last two reached."""

    def __init__(self, lam: float, slopes: np.ndarray) -> None:
        self.before = self.last = lam, slopes

    def see(self, lam: float, slopes: np.ndarray) -> None:
        if lam < self.last[0]:
            self.before = self.last
        if lam <= self.last[0]:
            self.last = lam, slopes

    def at(self, lam: float) -> np.ndarray:
        (lam_a, a), (lam_b, b) = self.before, self.last
        if not lam < lam_b < lam_a:
            return b * (lam <= lam_b)
        return b + min((lam_b - lam) / (lam_a - lam_b), 2 * BATCH) * (b - a)

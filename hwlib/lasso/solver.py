"""The outer loop: guess which features matter, solve on those, then verify on all of them."""

from typing import Any

import numpy as np

from hwlib.lasso import costs
from hwlib.lasso.certificate import Prover, gap_at_zero
from hwlib.lasso.kernels import Fits, Limits
from hwlib.lasso.screening import Screening
from hwlib.lasso.working_set import WorkingSet
from hwlib.linear.data import Data
from hwlib.linear.design import Design
from hwlib.linear.inputs import check_count, check_number, check_vector
from hwlib.linear.labels import per_feature
from hwlib.linear.results import Path, warn_unless_converged
from hwlib.ridge.solvers import solve as solve_ridge

MARGIN = 0.9  # descent aims this far inside `tol`, since it only estimates the gap
ROUGH = 0.1  # a gap that is enough to rank the features that are waiting to be admitted
MAX_FAILURES = 4  # times that descent may finish a fit and its proof still fail


class Problem:
    """The Lasso on one data set, ready to be solved at any penalties.

    To standardize a column is to multiply its penalty by its deviation, so X stays as it is.
    """

    def __init__(
        self, data: Data, intercept: bool, standardize: bool, penalty_weights: Any
    ) -> None:
        self.design = design = Design(data, intercept)
        self.sd = design.deviations() if standardize else None
        self.half_penalty = np.full(design.d, 0.5) if self.sd is None else self.sd / 2
        if penalty_weights is not None:
            weights = per_feature("penalty_weights", penalty_weights, data.names)
            weights = check_vector("penalty_weights", weights, design.d, nonnegative=True)
            free = weights == 0
            design.project_out(free)  # they are then all zero in Z, so any threshold will do
            self.half_penalty[~free] *= weights[~free]
        self.lambda_max = float((np.abs(self.design.Zy) / self.half_penalty).max())

    def solve(
        self, lams: np.ndarray, tol: float, max_sweeps: int, start: np.ndarray | None = None
    ) -> Path:
        """The fits at `lams`, in any order. The largest begins from the weights `start`."""
        tol, max_sweeps = check_number("tol", tol), check_count("max_sweeps", max_sweeps, 1, 10**9)
        design, order = self.design, (-lams).argsort(kind="stable")
        fits = self._zeros(lams[order])
        if not fits.done.all():
            self._descend(fits, tol, max_sweeps, start)
        converged = fits.gap <= tol * fits.objective
        if fits.lams[-1] == 0:
            rows = fits.lams == 0
            design.widen()  # ridge takes float64 only
            solution = solve_ridge(design, np.zeros(1))
            fits.W[rows], fits.objective[rows], fits.gap[rows], _, converged[rows] = solution

        as_given: Any = slice(None) if (fits.lams == lams).all() else order.argsort()
        sweeps = np.minimum(np.ceil(fits.sweeps), max_sweeps).astype(int)
        fields = *design.restore(fits.W), fits.objective, fits.gap, sweeps, converged
        W, w0, objective, gap, sweeps, converged = (field[as_given] for field in fields)
        names = design.data.names
        path = Path("Lasso", lams, W, w0, objective, gap, sweeps, converged, names, self.sd)
        if max_sweeps in sweeps[~converged]:
            return warn_unless_converged(path, "Raise max_sweeps or tol.")
        return warn_unless_converged(path, "Rounding error limits the gap: raise lam or tol.")

    def _descend(self, fits: Fits, tol: float, max_sweeps: int, start: np.ndarray | None) -> None:
        working = WorkingSet(self.design, self.half_penalty, int(np.count_nonzero(~fits.done)))
        screening, prover = Screening(working, fits, self.lambda_max), Prover(working, tol)
        if start is not None:
            screening.start_from(start * self.design.alive)

        for rows in screening.batches():
            screening.admit_for(rows)
            goal = max(tol, ROUGH) if screening.is_ranking(rows) else tol
            limits = Limits(MARGIN * goal, prover.gain_goal, max_sweeps, costs.SLICE)
            rows = working.descend(fits, rows, limits)
            proof = prover.certify(fits, rows)
            screening.learn(rows, proof)
            for i in proof.failed.nonzero()[0]:
                row = rows[i]
                if fits.done[row] and goal == tol and not proof.missing[i]:  # descent did its best
                    prover.settle(fits, row, proof.slopes[i])
                fits.done[row] = _is_final(fits, row, tol, max_sweeps)

    def _zeros(self, lams: np.ndarray) -> Fits:
        """Every fit at w = 0, which is the solution from lambda_max up."""
        design, count = self.design, len(lams)
        objective, gap, sweeps, work, failures = np.zeros((5, count))
        objective[:] = design.yy
        done = (lams >= self.lambda_max * (1 - 1e-13)) | (lams == 0)  # 0 is left to ridge
        if done[0]:
            gap = gap_at_zero(design, self.half_penalty, lams)
        W = np.zeros((count, design.d))
        return Fits(lams, W, objective, gap, sweeps, work, failures, done)


def _is_final(fits: Fits, row: int, tol: float, max_sweeps: int) -> bool:
    """Whether a fit is proved, or beyond help."""
    if fits.gap[row] <= tol * fits.objective[row]:
        return True
    return fits.failures[row] >= MAX_FAILURES or fits.sweeps[row] >= max_sweeps

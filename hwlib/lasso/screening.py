"""Which penalties to take next, and which features will matter at them.

A feature's *violation* is its slope |z'r| divided by its threshold. At the minimum none is above
1, and a weight is nonzero only where it is 1.
"""

from collections.abc import Iterator

import numpy as np

from hwlib.lasso import costs
from hwlib.lasso.certificate import Proof
from hwlib.lasso.kernels import Fits
from hwlib.lasso.working_set import WorkingSet
from hwlib.runtime import progress, stop_if_cancelled

BATCH = 8  # penalties that are verified in one pass over X, at little more than the cost of one
HORIZON = 0.5  # a forecast is trusted down to this share of the penalty
NEARLY = 0.9  # a feature whose violation is above this is admitted ahead of need
FEWEST = 64  # newcomers that a round has room for


class Screening:
    """Forecasts the violations from the slopes at the last two penalties that were verified."""

    def __init__(self, working: WorkingSet, fits: Fits, lambda_max: float) -> None:
        self.working, self.fits = working, fits
        self.earlier = self.latest = lambda_max, working.design.Zy
        self.seen: np.ndarray | float = 0.0  # the worst violations of the fits that failed
        self.crowded = False  # whether violators had to be turned away

    def start_from(self, w: np.ndarray) -> None:
        """Give the first fit these weights, unless they are worse than none."""
        design, row, support = self.working.design, self.fits.done.argmin(), w.nonzero()[0]
        if not support.size:
            return
        lam = self.fits.lams[row]
        with np.errstate(over="ignore", invalid="ignore"):
            r = design.y - design.columns(support).predict(w[None, support])[0]
            objective = r @ r + 2 * lam * np.abs(w) @ self.working.half_penalty
        if objective < design.yy:
            self.fits.W[row] = w
            if not self.working.complete:
                self.earlier = self.latest = lam, design.correlate(r[None])[0]
                self.working.admit(support)

    def batches(self) -> Iterator[np.ndarray]:
        """The rows of `fits` to work on next, until all are done."""
        done = self.fits.done
        yield self._next_batch()
        if done.all():  # a small problem is solved sooner than a bar is made
            return
        with progress(None, "Lasso", total=len(done)) as bar:
            while not done.all():
                stop_if_cancelled()
                bar.update(done.sum() - bar.n)
                yield self._next_batch()

    def _next_batch(self) -> np.ndarray:
        lams, design, pending = self.fits.lams, self.working.design, (~self.fits.done).nonzero()[0]
        if self.working.complete:
            return pending[: costs.batch_size(design.A, len(pending))]
        rows = pending[:BATCH]
        least = lams[rows[0]] * (1 if self.crowded else HORIZON)
        return rows[(lams[rows] >= least) | (self.fits.sweeps[rows] > 0)]

    def admit_for(self, rows: np.ndarray) -> None:
        """Admit the features that these fits are likely to need, the worst violators first."""
        working, lam = self.working, self.fits.lams[rows[-1]]
        if working.complete:
            return
        forecast = np.abs(self._slopes_at(lam)) / (lam * working.half_penalty)
        violations = np.maximum(self.seen, forecast)
        violations[working.index] = 0
        new = (violations > NEARLY).nonzero()[0]
        # Growing geometrically keeps the rounds few, and a larger X makes each round dearer.
        weights = self.fits.W[max(rows[0] - 1, 0) : rows[0] + 1, working.index]
        room = int(max(FEWEST, 3 * len(violations) ** 0.5, 2 * weights.any(axis=0).sum()))
        self.crowded = bool(np.count_nonzero(violations[new] > 1) > room)
        if len(new) > room:
            new = np.sort(new[np.argpartition(-violations[new], room)[:room]])
        working.admit(new)

    def is_ranking(self, rows: np.ndarray) -> bool:
        """Whether this round can do no more than find out which features to admit next."""
        return self.crowded and len(rows) == 1 and not self.working.complete

    def learn(self, rows: np.ndarray, proof: Proof) -> None:
        if self.working.complete:
            return
        lams, self.seen = self.fits.lams[rows], 0.0
        for i in proof.failed.nonzero()[0]:
            violations = np.abs(proof.slopes[i]) / (lams[i] * self.working.half_penalty)
            self.seen = np.maximum(self.seen, violations)
        for lam, slopes in zip(lams[-2:], proof.slopes[-2:], strict=True):
            if lam < self.latest[0]:
                self.earlier = self.latest
            if lam <= self.latest[0]:
                self.latest = lam, slopes

    def _slopes_at(self, lam: float) -> np.ndarray:
        """Slopes are piecewise linear in lam, so go on in a straight line."""
        (lam_a, a), (lam_b, b) = self.earlier, self.latest
        if lam > lam_b:  # an earlier fit is being tried again, and `seen` has its violations
            return np.zeros_like(b)
        if lam == lam_b or lam_a == lam_b:
            return b
        return b + min((lam_b - lam) / (lam_a - lam_b), 2 * BATCH) * (b - a)

"""The features that descent works on, and the cheaper of two ways to keep their slopes z'r.

By residual, as in `textbook.algorithm2`, a step costs two passes over one column. By Gram matrix
it costs one pass over a row of Z'Z, whatever the number of rows; every slope is always at hand, and
Newton steps become possible. But the matrix has to be built first.
"""

from functools import cached_property

import numpy as np

from hwlib.lasso import costs, kernels
from hwlib.lasso.kernels import Factor, Features, Fits, Iterate, Iterates, Limits
from hwlib.linear.design import Columns, Design
from hwlib.linear.products import Picked, column_index, flatten
from hwlib.runtime import each_block

NARROW_ERROR = 0.01  # of a threshold, that float32 may add to a slope
LEAST_NARROW_GAIN = 1e-11  # of the objective: a stricter goal is lost in float32's errors
COPIED_AT_ONCE = 16  # dense columns, which then stay in cache


class WorkingSet:
    """A growing list of features, `index`, with their `columns` and perhaps their Gram matrix."""

    def __init__(self, design: Design, half_penalty: np.ndarray, lam_count: int) -> None:
        self.design, self.half_penalty = design, half_penalty
        self.work_per_lam = 0.0  # in the latest batch
        self.to_come = 0.0  # the work that the remaining penalties would take at that rate
        self._begin(complete=costs.take_all_features(design.A, lam_count))
        if lam_count > 1 and not self.complete:  # each batch will take a pass over X
            design.widen()

    def _begin(self, complete: bool) -> None:
        """Start afresh, with no features or with all of them in their own order."""
        self.complete = self._keep_gram = complete
        self.index = np.arange(self.design.d if complete else 0)
        self.columns: Columns = self.design
        self.gram: np.ndarray | None = None  # of all of `index`
        # Each of these has room to grow.
        self._copies = np.empty((0, self.design.n))
        self._gram, self._in_gram = np.empty((0, 0)), 0
        self._factors: list[Factor] = []  # one for each thread

    def admit(self, new: np.ndarray) -> None:
        design, known = self.design, len(self.index)
        if not new.size:
            return
        if costs.take_the_rest(design.A, known + len(new)):
            self._begin(complete=True)
            return
        self.index = index = np.concatenate([self.index, new])
        self.gram = None
        if not isinstance(design.A, np.ndarray):
            self.columns = Columns(Picked(design.A, index), design.U, design.M[:, index])
            return
        if len(index) > len(self._copies):
            self._copies = _grown(self._copies[:known], (min(4 * len(index), design.d), design.n))
        for first in range(known, len(index), COPIED_AT_ONCE):
            some = index[first : first + COPIED_AT_ONCE]
            self._copies[first : first + len(some)] = design.A.T[some]
        self.columns = Columns(self._copies[: len(index)].T, design.U, design.M[:, index])

    def weights(self, fits: Fits, rows: np.ndarray) -> np.ndarray:
        return fits.W[rows] if self.complete else fits.W[rows[:, None], self.index]

    def descend(self, fits: Fits, rows: np.ndarray, limits: Limits) -> np.ndarray:
        """Work on these fits, for one slice of time. Return the rows that were reached."""
        shares = costs.share_among_threads(rows, self.work_per_lam)
        lanes = [_with_warm_start(fits, share) for share in shares]  # the rows for each thread
        pending = int(np.count_nonzero(~fits.done))
        limits = limits._replace(patience=self._patience(pending, limits.gap))
        by_residual = limits.patience > 0
        features, state = self._by_residual() if by_residual else self._by_gram(len(lanes))
        if self._float32_will_do(fits, rows, limits):
            step_cost = features.step_cost / 2  # a step takes as long as its column takes to read
            features = features._replace(narrow=self.narrow_gram.ravel(), step_cost=step_cost)

        def run(lane: int) -> float:
            k = len(self.index)
            now, last_sweep, last_penalty = (Iterate(np.zeros(k), state.copy()) for _ in range(3))
            iterates = Iterates(now, last_sweep, last_penalty, np.empty(k), np.empty(k))
            task = features, iterates, fits, lanes[lane], limits
            if by_residual:
                return kernels.descend_by_residual(*task)
            return kernels.descend_by_gram(*task, self._factors[lane])

        work = sum(each_block(run, range(len(lanes))))
        if by_residual and work < limits.work and not fits.done[rows].all():
            self._keep_gram = True  # it ran out of patience, and is not likely to get quicker
        rows = rows[fits.sweeps[rows] > 0]
        self.work_per_lam = work / len(rows)
        self.to_come = self.work_per_lam * (pending - len(rows))
        return rows

    def _patience(self, pending: int, goal: float) -> float:
        """The most work that a fit should take by residual; 0 to work by Gram matrix."""
        if self._keep_gram and len(self.index) <= costs.MAX_GRAM:
            return 0.0
        return costs.work_before_gram(self.columns.A, self._in_gram, pending, goal)

    def _by_residual(self) -> tuple[Features, np.ndarray]:
        """The kernel's view of the problem, and its state at w = 0."""
        A, M = self.columns.A, self.columns.M
        state = np.concatenate([self.design.y, np.zeros(len(M))])
        return self._features(A, np.ascontiguousarray(M.T), costs.sweep_cost(A) / A.shape[1]), state

    def _by_gram(self, threads: int) -> tuple[Features, np.ndarray]:
        k, known = len(self.index), self._in_gram
        if k > len(self._gram):
            room = min(2 * k + 8, self.design.d, costs.MAX_GRAM)
            self._gram = _grown(self._gram[:known, :known], (room, room))
            self._factors = [_with_room(factor, room) for factor in self._factors]
        while len(self._factors) < threads:
            self._factors.append(_empty_factor(len(self._gram)))
        if k > known:
            self.columns.gram(known, self._gram)
            self._in_gram, self.gram = k, self._gram[:k, :k]
        features = self._features(self._gram.T, np.empty((k, 0)), float(k))
        return features, features.Zy

    @cached_property
    def narrow_gram(self) -> np.ndarray:
        """The complete Gram matrix in float32."""
        assert self.complete and self.gram is not None
        return self.gram.astype(np.float32)

    def _float32_will_do(self, fits: Fits, rows: np.ndarray, limits: Limits) -> bool:
        """A corrected proof forgives errors in the slopes, if they are far below the thresholds."""
        if limits.gain < LEAST_NARROW_GAIN or fits.failures[rows].max() >= kernels.GUESSES:
            return False
        errors = np.finfo(np.float32).eps * self.design.y_size * self.design.sizes
        return bool((errors < NARROW_ERROR * fits.lams[rows[-1]] * self.half_penalty).all())

    def _features(self, matrix: np.ndarray, offsets: np.ndarray, step_cost: float) -> Features:
        design, index = self.design, self.index
        return Features(
            places=index,
            matrix=flatten(matrix),
            offsets=offsets,
            columns=column_index(matrix),
            narrow=np.empty(0, np.float32),
            norms=(design.norms + ~design.alive)[index],  # a column of zeros may have any but 0
            raw_norms=design.raw_norms[index],
            half_penalty=self.half_penalty[index],
            Zy=design.Zy[index],
            yy=design.yy,
            step_cost=step_cost,
        )


def _with_warm_start(fits: Fits, rows: np.ndarray) -> np.ndarray:
    """Add the last two solved rows before the first that is new, for it to start from."""
    first_new = rows[(fits.sweeps[rows] == 0).argmax()]
    solved = (fits.done[:first_new] & (fits.sweeps[:first_new] > 0)).nonzero()[0]
    return np.union1d(solved[-2:], rows) if solved.size else rows


def _empty_factor(room: int) -> Factor:
    members, size, holds = np.empty(room, np.int64), np.zeros(1, np.int64), np.zeros(room, bool)
    return Factor(np.empty((room, room)), members, size, holds, np.empty((kernels.BLOCK, room)))


def _with_room(old: Factor, room: int) -> Factor:
    new, m = _empty_factor(room), old.size[0]
    new.R[:m, :m], new.members[:m], new.size[0] = old.R[:m, :m], old.members[:m], m
    new.holds[old.members[:m]] = True
    return new


def _grown(old: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    new = np.empty(shape)
    new[: old.shape[0], : old.shape[1]] = old
    return new

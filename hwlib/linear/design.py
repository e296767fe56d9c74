"""The data as a solver sees them: weighted, standardized, and with the offset projected out."""

from collections.abc import Callable
from copy import copy

import numpy as np

from hwlib.linear import products
from hwlib.linear.data import Data
from hwlib.linear.inputs import Matrix, check_finite

EPS = float(np.finfo(float).eps)


class Design:
    """A problem with no offset and no weights that has the same solution: |y - Z w|² + penalty.

    Whatever is fitted without a penalty (the offset, and the columns marked `free`) can be
    projected out of the data beforehand. With U an orthonormal basis of those directions,
    Z = A - U M, where A is X with its rows weighted and M = U'A. For the offset alone, that is
    centring. Z is never formed, so sparse data stay sparse and dense data are seldom copied.
    """

    A: Matrix
    M: np.ndarray
    Zy: np.ndarray  # Z'y
    raw_norms: np.ndarray  # the squared lengths of A's columns
    norms: np.ndarray  # and of Z's
    alive: np.ndarray  # false for a column of nothing but rounding error, whose weight is 0

    def __init__(
        self, data: Data, intercept: bool, standardize: bool, free: np.ndarray | None = None
    ) -> None:
        if data.total == 0:
            raise ValueError("sample_weight is zero for every row that is to be fitted")
        if data.weights is not None and not data.weights.all():
            data = data.rows(np.flatnonzero(data.weights))
        self.data, (self.n, self.d) = data, data.X.shape
        self.root = np.ones(self.n) if data.weights is None else np.sqrt(data.weights)
        self.U = (self.root / np.sqrt(data.total))[:, None][:, : int(intercept)]
        # Clipping makes the mean of a constant y exact.
        mean = np.average(data.y, weights=data.weights).clip(data.y.min(), data.y.max())
        self.y_shift = mean if intercept else 0.0
        self.y = self.root * (data.y - self.y_shift)
        self.shift, self.scale = np.zeros(self.d), np.ones(self.d)

        self._measure(data.X)
        # Centring on the fly would lose digits in a column that lies far from zero, so subtract
        # its mean for real. Such a column has hardly any zeros to lose.
        if (far := self.norms < 1e-3 * self.raw_norms).any():
            self.shift[far] = self.M[0, far] / np.sqrt(data.total)
            self._measure(products.shift_columns(data.X, self.shift))
        if standardize:
            self.scale[self.alive] = np.sqrt(data.total / self.norms[self.alive])
            self.A = products.scale_columns(self.A, self.scale)
            self.M, self.Zy = self.M * self.scale, self.Zy * self.scale
            self.norms, self.raw_norms = self.norms * self.scale**2, self.raw_norms * self.scale**2

        self.free = np.flatnonzero(free & self.alive) if free is not None else np.arange(0)
        self.to_free = np.zeros((0, 0))
        if self.free.size:
            self._project_out_free()
        self.Uy = self.y @ self.U
        self.y = self.y - self.U @ self.Uy

    def _measure(self, X: Matrix) -> None:
        self.A = X if self.data.weights is None else products.scale_rows(X, self.root)
        self.raw_norms, M, Ay = products.column_sums(self.A, self.root, self.y)
        if not np.isfinite(self.raw_norms).all():
            check_finite("X", self.A, self.data.names)
        self.M = (M / np.sqrt(self.data.total))[None][: self.U.shape[1]]
        self.Zy = Ay - self.y @ self.U @ self.M
        self._find_alive()

    def _find_alive(self) -> None:
        self.norms = self.raw_norms - (self.M**2).sum(axis=0)
        self.alive = self.norms > 8 * EPS * np.sqrt(self.n + 100) * self.raw_norms

    def _project_out_free(self) -> None:
        lengths = np.sqrt(self.norms[self.free])
        U, s, Vt = np.linalg.svd(self.columns(self.free).dense() / lengths, full_matrices=False)
        rank = np.sum(s > 100 * EPS * max(U.shape) * s[0])
        U, self.to_free = U[:, :rank], Vt[:rank] / s[:rank, None] / lengths
        M = products.correlate(self.A, U.T)
        self.U, self.M = np.hstack([self.U, U]), np.vstack([self.M, M])
        self.Zy = self.Zy - self.y @ U @ M
        self._find_alive()
        self.alive[self.free] = False

    def columns(self, index: np.ndarray, earlier: "Design | None" = None) -> "Design":
        """The same problem on some columns, for products only. `earlier` has the first of them."""
        part = copy(self)
        part.A = products.take_columns(self.A, index, earlier and earlier.A)
        part.M, part.d = self.M[:, index], len(index)
        return part

    def dense(self) -> np.ndarray:
        """Z itself."""
        return products.as_array(self.A) - self.U @ self.M

    def by_rows(self) -> Callable[[slice], np.ndarray]:
        """A function that gives some rows of Z."""
        A = self.A if isinstance(self.A, np.ndarray) else self.A.tocsr()
        return lambda rows: products.as_array(A[rows]) - np.dot(self.U[rows], self.M)

    def predict(self, W: np.ndarray) -> np.ndarray:
        """Z w for each row w of W."""
        fitted = products.combine(self.A, W)
        return fitted - fitted @ self.U @ self.U.T

    def correlate(self, R: np.ndarray) -> np.ndarray:
        """Z'r for each row r of R."""
        return products.correlate(self.A, R - R @ self.U @ self.U.T)

    def gram(self, first: int = 0, out: np.ndarray | None = None) -> np.ndarray:
        """Z'Z, written to `out`, whose rows and columns before `first` are already filled."""
        out = np.empty((self.d, self.d)) if out is None else out
        products.gram(self.A, self.M, first, out)
        return out

    def restore(self, W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From rows of weights for Z to (w, w0) in the data's own units. Overwrites W."""
        offsets = self.U.shape[1] - len(self.to_free)  # 1 or 0
        if self.free.size:
            W[:, self.free] = (self.Uy - W @ self.M.T)[:, offsets:] @ self.to_free
        level = self.Uy[:offsets].sum() / np.sqrt(self.data.total) + self.y_shift
        means = self.M[:offsets].sum(axis=0) / np.sqrt(self.data.total) + self.shift * self.scale
        w0 = level - W @ means
        if (self.scale != 1).any():
            W *= self.scale
        return W, w0

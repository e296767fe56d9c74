"""The data as a solver sees them: weighted, and with the offset projected out.

Whatever is fitted without a penalty (the offset, and any `free` columns) can be projected out of
the data beforehand. What is left is |y - Z w|² + penalty, with no offset and no sample weights.

With U an orthonormal basis of the unpenalized directions, Z = A - U M, where A is X with its rows
weighted and M = U'A. For the offset alone, that is centring. Z is never formed, so sparse data
stay sparse and dense data are seldom copied.
"""

from collections.abc import Callable

import numpy as np

from hwlib.linear import gram, products
from hwlib.linear.data import Data
from hwlib.linear.inputs import Matrix, check_finite

EPS = float(np.finfo(float).eps)
# A - U M loses digits in a column that lies mostly along U. One that would keep less than this
# share of its squared length has the subtraction done for real, once.
LEAST_SHARE = 1e-3


class Columns:
    """Some columns of Z, held as A - U M, and their products."""

    def __init__(self, A: Matrix, U: np.ndarray, M: np.ndarray) -> None:
        self.A, self.U, self.M = A, U, M

    def columns(self, index: np.ndarray) -> "Columns":
        return Columns(self.A[:, index], self.U, self.M[:, index])

    def dense(self) -> np.ndarray:
        """Z itself."""
        return products.as_array(self.A) - self.U @ self.M

    def by_rows(self) -> Callable[[slice], np.ndarray]:
        """A function that gives some rows of Z."""
        A = self.A if isinstance(self.A, np.ndarray) else self.A.tocsr()
        return lambda rows: products.as_array(A[rows]) - np.dot(self.U[rows], self.M)

    def project(self, R: np.ndarray) -> np.ndarray:
        """Each row of R, less its part along U."""
        return R - np.dot(R @ self.U, self.U.T)

    def predict(self, W: np.ndarray) -> np.ndarray:
        """Z w for each row w of W."""
        return self.project(products.combine(self.A, W))

    def correlate(self, R: np.ndarray) -> np.ndarray:
        """Z'r for each row r of R."""
        return products.correlate(self.A, self.project(R))

    def gram(self, first: int = 0, out: np.ndarray | None = None) -> np.ndarray:
        """Z'Z, written to `out`, whose rows and columns before `first` are already filled."""
        d = self.A.shape[1]
        out = np.empty((d, d)) if out is None else out
        gram.extend(self.A, self.M, first, out)
        return out


class Design(Columns):
    """All of Z with its response `y`, and the way back to the data's own units."""

    Zy: np.ndarray  # Z'y
    yy: float
    raw_norms: np.ndarray  # the squared lengths of A's columns
    norms: np.ndarray  # and of Z's
    alive: np.ndarray  # false for a constant or free column, which is all zero in Z
    # The length of all that was added up to make each column of Z, and y. Their rounding errors
    # are in proportion to these, however short the results are.
    sizes: np.ndarray
    y_size: float
    rounding: float  # the error of a sum over the rows, as a share of its factors' sizes

    def __init__(self, data: Data, intercept: bool) -> None:
        if data.weights is not None and not data.weights.all():
            if not data.weights.any():
                raise ValueError("sample_weight is zero for every row that is to be fitted")
            data = data.rows(np.flatnonzero(data.weights))
        self.data, (self.n, self.d) = data, data.X.shape
        self.root = np.ones(self.n) if data.weights is None else np.sqrt(data.weights)
        self.U = (self.root / data.total**0.5)[:, None][:, : int(intercept)]
        self.y_mean = float(self._mean(data.y)) if intercept else 0.0
        self.y = self.root * (data.y - self.y_mean)
        self.scale = np.ones(self.d)

        self._centre(products.compact(data.X), intercept)
        self.alive = self.norms > 0
        self.yy = float(self.y @ self.y)
        self.sizes, self.y_size = np.sqrt(self.raw_norms), self.yy**0.5
        self.rounding = EPS * (2 + self.n**0.5 / 16)
        self.free = np.zeros(0, int)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Measured from the first row, so that it is exact for a constant."""
        differences = values - values[0]
        weights = self.root if self.data.weights is None else self.data.weights
        return values[0] + weights @ differences / self.data.total

    def _centre(self, X: Matrix, intercept: bool) -> None:
        self.means = self._measure(X) * intercept
        far = (self.norms < LEAST_SHARE * self.raw_norms).nonzero()[0]
        if far.size:  # such a column has hardly any zeros to lose
            columns, shifts = products.as_array(X[:, far]), np.zeros(self.d)
            shifts[far] = self._mean(columns)
            X = products.replace_columns(X, far, columns - shifts[far])
            self.means = shifts + self._measure(X)

    def _measure(self, X: Matrix) -> np.ndarray:
        """Take X as the data, in one pass over it, and return its columns' means."""
        self.A = X if self.data.weights is None else products.scale_rows(X, self.root)
        self.raw_norms, sums, Ay = products.column_sums(self.A, self.root, self.y)
        if not self.raw_norms.max() < np.inf:
            check_finite("X", self.A, self.data.names)
        self.M = (sums / self.data.total**0.5)[None][: self.U.shape[1]]
        self.Zy = Ay - self.y @ self.U @ self.M
        self.norms = self.raw_norms - (self.M * self.M).sum(axis=0)
        return sums / self.data.total

    def widen(self) -> None:
        """Hold A in float64, ahead of work that would widen a float32 A again and again."""
        self.A = self.A.astype(float, copy=False)

    def deviations(self) -> np.ndarray:
        """Each column's standard deviation, or 1 for a constant."""
        if (tiny := (self.raw_norms < 1e-300) & (self.Zy != 0)).any():
            raise ValueError(f"X's column {tiny.argmax()} holds numbers too small to square")
        return np.sqrt(np.where(self.alive, self.norms / self.data.total, 1))

    def standardize(self) -> None:
        """Scale the columns to unit variance, which copies A."""
        self.scale = scale = 1 / self.deviations()
        self.A = products.scale_columns(self.A, scale)
        self.M, self.Zy, self.sizes = self.M * scale, self.Zy * scale, self.sizes * scale
        self.norms, self.raw_norms = self.norms * scale**2, self.raw_norms * scale**2

    def project_out(self, free: np.ndarray) -> None:
        """Regress y and every column on those where `free` is true, and keep what is left."""
        self.free = (free & self.alive).nonzero()[0]
        if not self.free.size:
            return
        sizes = self.sizes[self.free]
        U, s, Vt = np.linalg.svd(self.columns(self.free).dense() / sizes, full_matrices=False)
        rank = np.sum(s > 4 * EPS * np.sqrt(sum(U.shape)))  # the rest is their own rounding
        U, to_weights = self.project(U[:, :rank].T).T, Vt[:rank] / s[:rank, None] / sizes
        M, Uy = products.correlate(self.A, U.T), self.y @ U
        self.X_on_free, self.y_on_free = M.T @ to_weights, Uy @ to_weights
        self.sizes = self.sizes + np.abs(self.X_on_free) @ sizes
        self.y_size += np.abs(self.y_on_free) @ sizes

        self.U, self.M = np.hstack([self.U, U]), np.vstack([self.M, M])
        self.y = self.project(self.y)
        if np.linalg.norm(self.y) <= 4 * EPS * self.y_size:  # the free columns fit y exactly
            self.y, self.y_size = np.zeros(self.n), 0.0
        self.norms = self.norms - (M * M).sum(axis=0)
        near = np.flatnonzero(self.norms < LEAST_SHARE * self.raw_norms)
        left = self.project(self.columns(near).dense().T).T
        only_rounding = np.linalg.norm(left, axis=0) <= 4 * EPS * self.sizes[near]
        left[:, only_rounding | np.isin(near, self.free)] = 0
        self.A = products.replace_columns(self.A, near, left)
        self.M[:, near] = 0
        self.norms[near] = self.raw_norms[near] = (left * left).sum(axis=0)
        self.alive, self.sizes[self.free] = self.norms > 0, 0
        self.Zy, self.yy = self.correlate(self.y[None])[0], float(self.y @ self.y)

    def with_y(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Z'Z extended by y as a last column, and what centring took off that diagonal."""
        bordered = np.block([[gram, self.Zy[:, None]], [self.Zy, self.yy]])
        return bordered, np.append(self.raw_norms - self.norms, 0)

    def restore(self, W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From rows of weights for Z to (w, w0) in the data's own units. Overwrites W."""
        if self.free.size:
            W[:, self.free] = self.y_on_free - W @ self.X_on_free
        if (self.scale != 1).any():
            W *= self.scale
        return W, self.y_mean - W @ self.means

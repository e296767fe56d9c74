"""The alternation: improve one side's factors, rebalance the two sides, swap, and repeat."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from hwlib.als import kernels
from hwlib.als.inputs import Labelled
from hwlib.als.model import Model
from hwlib.als.settings import MAX_CONFIDENCE, Settings, evidence
from hwlib.runtime import each_block, one_blas_thread, progress

# Over-relaxation: each step goes this many times the way to its own minimum, ahead of the other
# side's reply. Anything below 2 still lowers a parabola, so the loss never rises.
_OMEGA = 1.55


def alternate(data: Labelled, settings: Settings, iterations: int, tol: float, seed: int) -> Model:
    """Fit a model with these settings to checked ratings."""
    factors, lam, alpha, epsilon, boost = settings
    rated = data.matrix
    extra = alpha * evidence(rated.data, epsilon)
    if 1 + extra.max() > MAX_CONFIDENCE:
        raise ValueError(
            f"the confidence reaches {1 + extra.max():.3g}; the limit is {MAX_CONFIDENCE:.0e}. "
            "Lower alpha, or leave it out, so that logarithms of the counts are tried"
        )
    D = sparse.csr_array((extra.astype(np.float32), rated.indices, rated.indptr), rated.shape)
    f = min(factors, *rated.shape)  # no m × n matrix has a higher rank
    users, items = _Side(D, f), _Side(D.T.tocsr(), f)
    losses: list[float] = []
    with one_blas_thread(), progress(range(iterations), "ALS") as bar:
        users.randomize(f, np.random.default_rng(seed))
        sigma = _balance(users, items, users.Z.T @ users.Z, np.ones(users.Z.shape[1]))
        for iteration in bar:
            for moving, fixed in (items, users), (users, items):
                # Both Gram matrices are diag(σ), so whitening the fixed side is just a scaling.
                scale = np.sqrt(np.where(sigma > 0, sigma + lam, 1))
                W = fixed.scaled(1 / scale)
                loss, gram = moving.improve(W, scale, _OMEGA if iteration else 1.0)
                sigma = _balance(moving, fixed, gram, np.sqrt(sigma) / scale)
            # Balanced factors have |XY|² = Σσ² and |X|² = |Y|² = Σσ.
            losses.append(max(loss + sigma @ sigma + 2 * lam * sigma.sum(), 0.0))
            bar.set_postfix(loss=losses[-1], refresh=False)
            if tol and iteration and losses[-2] - losses[-1] <= tol * losses[-2]:
                break
        X, Y = users.factors(factors), items.factors(factors)
    return Model(X, Y.T, *data, lam, alpha, np.array(losses), epsilon, boost=boost)


class _Side:
    """The users or the items: their ratings, and their factors as a product Z T.

    A change of basis is noted in the small matrix T, and reaches Z only when Z is next needed.
    """

    def __init__(self, rated: sparse.csr_array, f: int) -> None:
        self.indptr, self.indices = rated.indptr.astype(np.int64), rated.indices.astype(np.uint32)
        self.extra = rated.data
        # Each row fills whole 64-byte cache lines. The spare columns stay zero.
        width = -(-f // 16) * 16
        memory = np.zeros(rated.shape[0] * width + 16, np.float32)
        start = -memory.ctypes.data % 64 // 4
        self.Z, self.T = memory[start : start - 16].reshape(-1, width), np.eye(width)
        cost = self.indptr + 16 * np.arange(len(self.indptr))  # a row is worth some 16 ratings
        shares = np.linspace(0, cost[-1], min(cost[-1] // 2**14, 127) + 2)
        self.blocks = [slice(*ends) for ends in pairwise(np.unique(np.searchsorted(cost, shares)))]

    def randomize(self, f: int, rng: np.random.Generator) -> None:
        """Start positive and longer where there are more ratings, as the first factor will be."""
        lengths = np.sqrt(np.diff(self.indptr) / f, dtype=np.float32)
        self.Z[:, :f] = rng.random((len(self.Z), f), np.float32) * lengths[:, None]

    def scaled(self, scale: np.ndarray | float) -> np.ndarray:
        """Make Z the factors with each column scaled, and return it."""
        T = (self.T * scale).astype(np.float32)
        each_block(lambda rows: np.copyto(self.Z[rows], self.Z[rows] @ T), self.blocks)
        return self.Z

    def improve(self, W: np.ndarray, scale: np.ndarray, omega: float) -> tuple[float, np.ndarray]:
        """Scale Z and take a half step against W. Returns the rated entries' loss, and Z'Z."""
        T = (self.T * scale).astype(np.float32)

        def work(rows: slice) -> tuple[float, np.ndarray]:
            Z, indptr = self.Z[rows] @ T, self.indptr[rows.start : rows.stop + 1]
            loss = kernels.improve(indptr, self.indices, self.extra, W, Z, omega)
            self.Z[rows] = Z
            return loss, Z.T @ Z

        losses, grams = zip(*each_block(work, self.blocks), strict=True)
        return sum(losses), sum(grams, np.zeros_like(self.T))

    def factors(self, count: int) -> np.ndarray:
        Z = self.scaled(1.0)[:, :count]
        return np.pad(Z, [(0, 0), (0, count - Z.shape[1])])


def _balance(a: _Side, b: _Side, gram: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of all factors with the scores A B', give the two sides those with the least penalty.

    They are U √σ and V √σ, where U diag(σ) V' is the SVD of the scores; σ is returned. It follows
    from an f × f problem, given A'A = `gram` and that B has orthogonal columns of known `lengths`.
    A factor that has shrunk to rounding error becomes zero.
    """
    squares, V = np.linalg.eigh(gram * lengths * lengths[:, None])
    squares, V = squares[::-1], V[:, ::-1]
    sigma = np.sqrt(squares * (squares > max(1e-14 * squares[0], 1e-24)))
    root = np.sqrt(sigma)
    a.T = lengths[:, None] * V * _reciprocal(root)
    b.T = _reciprocal(lengths)[:, None] * V * root
    return sigma


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)

"""The operations on a matrix that differ between dense and sparse storage, shared among threads."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from hwlib.linear import kernels
from hwlib.linear.inputs import Matrix
from hwlib.linear.kernels import Flat
from hwlib.runtime import each_block, thread_count

# Work is counted in multiply-adds along a dense column, at the speed of memory.
SPARSE_COST = 4  # of one through an index
BLAS_COST = 0.2  # of one inside a matrix product
THREAD_COST = 1e6  # of handing work to another thread and waiting for it
FULL = 0.25  # the share of nonzeros from which dense products are quicker, for little more memory
SHORT = 100  # entries; shorter columns are slow to visit unless they lie side by side


class Picked:
    """Some columns of a sparse matrix, left where they lie: a copy would cost several passes."""

    def __init__(self, whole: sparse.csc_array, index: np.ndarray) -> None:
        self.whole, self.index = whole, index
        self.shape = whole.shape[0], len(index)
        self.size = int((whole.indptr[index + 1] - whole.indptr[index]).sum())
        if self.size < SHORT * len(index):
            self.whole, self.index = whole[:, index], np.arange(len(index))

    def toarray(self) -> np.ndarray:
        return self.whole[:, self.index].toarray()


def pass_cost(A: Matrix) -> float:
    return A.size * (1 if isinstance(A, np.ndarray) else SPARSE_COST)


def flatten(A: Matrix) -> Flat:
    """Unsigned indices spare numba a test for negative ones at every entry."""
    if isinstance(A, np.ndarray):
        starts = np.arange(0, A.size + 1, len(A), dtype=np.uint64)
        return Flat(A.ravel("F"), starts, np.zeros(0, np.uint32))
    if isinstance(A, Picked):
        A = A.whole
    rows = A.indices.astype(np.int32, copy=False).view(np.uint32)
    return Flat(A.data, A.indptr.astype(np.uint64), rows)


def column_index(A: Matrix) -> np.ndarray:
    """Which columns of `flatten(A)` are A's."""
    return A.index if isinstance(A, Picked) else np.arange(A.shape[1])


def as_array(A: Matrix) -> np.ndarray:
    return A.astype(float, copy=False) if isinstance(A, np.ndarray) else A.toarray()


def compact(A: Matrix) -> Matrix:
    """A, made dense if it is nearly full."""
    is_full = not isinstance(A, np.ndarray) and A.size > FULL * A.shape[0] * A.shape[1]
    return as_array(A) if is_full else A


def scale_rows(A: Matrix, factors: np.ndarray) -> Matrix:
    if isinstance(A, np.ndarray):
        return A * factors[:, None]
    return sparse.csc_array((A.data * factors[A.indices], A.indices, A.indptr), A.shape)


def scale_columns(A: Matrix, factors: np.ndarray) -> Matrix:
    if isinstance(A, np.ndarray):
        return A * factors
    values = A.data * np.repeat(factors, np.diff(A.indptr))
    return sparse.csc_array((values, A.indices, A.indptr), A.shape)


def replace_columns(A: Matrix, index: np.ndarray, columns: np.ndarray) -> Matrix:
    """A copy of A with these dense columns at `index`."""
    if isinstance(A, np.ndarray):
        A = A.astype(float, order="K")
        A[:, index] = columns
        return A
    order = np.arange(A.shape[1])
    order[index] = A.shape[1] + np.arange(len(index))
    return sparse.hstack([A, sparse.csc_array(columns)], format="csc")[:, order]


def column_sums(A: Matrix, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Three rows: each column's sum of squares, and its products with u and with v."""
    if isinstance(A, np.ndarray) and not A.flags.f_contiguous:

        def of_rows(rows: slice) -> np.ndarray:
            sums = np.zeros((3, A.shape[1]))
            kernels.sums_by_row(A[rows], u[rows], v[rows], sums)
            return sums

        first, *others = each_block(of_rows, even_shares(len(A), A.size))
        return sum(others, first)
    out, flat = np.empty((3, A.shape[1])), flatten(A)
    each_block(
        lambda s: kernels.sums_by_column(flat, u, v, s.start, s.stop, out), _column_shares(A)
    )
    return out


def combine(A: Matrix, W: np.ndarray) -> np.ndarray:
    """A w for each row w of W."""
    if isinstance(A, np.ndarray):
        return _dense_product(W, A.T)
    flat, index = flatten(A), column_index(A)
    W, out = np.ascontiguousarray(W), np.zeros((len(W), A.shape[0]))
    shares = even_shares(len(W), len(W) * pass_cost(A))
    each_block(lambda s: kernels.combine_sparse(flat, index, W[s], out[s]), shares)
    return out


def correlate(A: Matrix, R: np.ndarray) -> np.ndarray:
    """A'r for each row r of R."""
    count = len(R)
    if count == 1 and A.dtype == np.float32:  # which BLAS would have to widen first
        return column_sums(A, R[0], R[0])[1:2]
    # For a few rows, BLAS spends longer on rearranging a large A than on multiplying by it.
    few = 1 < count <= 8 and A.size > THREAD_COST
    if isinstance(A, np.ndarray) and not (few and A.flags.f_contiguous):
        return _dense_product(R, A)
    if count > 1 and count % 4:  # the kernels take one row, or four at a time
        R = np.vstack([R, np.zeros((-count % 4, A.shape[0]))])
    out = np.empty((len(R), A.shape[1]))
    if isinstance(A, np.ndarray):
        fill = partial(kernels.correlate_dense, A, R)
    else:
        fill = partial(kernels.correlate_sparse, flatten(A), np.ascontiguousarray(R.T))
    each_block(lambda s: fill(s.start, s.stop, out), _column_shares(A))
    return out[:count]


def _dense_product(V: np.ndarray, B: np.ndarray) -> np.ndarray:
    shares = even_shares(B.shape[1], B.size * (1 + BLAS_COST * len(V)))
    if len(shares) == 1:
        return V @ B
    out = np.empty((len(V), B.shape[1]))
    each_block(lambda s: np.matmul(V, B[:, s], out=out[:, s]), shares)
    return out


def _column_shares(A: Matrix) -> list[slice]:
    if isinstance(A, np.ndarray):
        return even_shares(A.shape[1], A.size)
    return even_shares(A.indptr + 10 * np.arange(A.shape[1] + 1), pass_cost(A))


def even_shares(items: int | np.ndarray, work: float) -> list[slice]:
    """Cut a count of items, or their cumulative costs, into even shares for the threads."""
    count = int(min(thread_count(), work // THREAD_COST))
    if count < 2:
        return [slice(0, items if isinstance(items, int) else len(items) - 1)]
    if isinstance(items, int):
        cuts = [items * share // count for share in range(count + 1)]
    else:
        inner = np.searchsorted(items, np.linspace(items[0], items[-1], count + 1)[1:-1])
        cuts = [0, *inner.tolist(), len(items) - 1]
    return [slice(*ends) for ends in pairwise(cuts)]

"""The Gram matrix, of every column's products with the others, by the quickest of three routes."""

from itertools import pairwise

import numpy as np

from hwlib.linear import kernels
from hwlib.linear.inputs import Matrix
from hwlib.linear.kernels import Flat
from hwlib.linear.products import (
    BLAS_COST,
    SHORT,
    THREAD_COST,
    as_array,
    column_index,
    compact,
    even_shares,
    flatten,
    pass_cost,
)
from hwlib.runtime import aligned_zeros, each_block

THIN = 128  # new columns of a Gram matrix, up to which our own kernel is quicker than BLAS
BAND = 328  # rows that it takes at once: an odd number of cache lines, which then do not collide
SMALL = 1e5  # entries, which are too few to be worth compiling it for
ROWS_IN_CACHE = 4096  # of a sparse matrix, while they are being filled
ENTRIES_IN_CACHE = 800_000  # of its Gram matrix


def extend(A: Matrix, M: np.ndarray, first: int, out: np.ndarray) -> None:
    """Write the rows and columns of A'A - M'M from `first` on."""
    A = compact(A)
    if not isinstance(A, np.ndarray):
        _sparse(A, first, out)
    elif _is_thin(A, first):
        _thin(A, first, out)
    else:
        _dense(as_array(A), first, out)
    kernels.centre_and_mirror(out, np.ascontiguousarray(M), first)


def _is_thin(A: np.ndarray, first: int) -> bool:
    """Up to 4 THIN columns our kernel keeps up with BLAS, which would need a copy of float32."""
    n, d = A.shape
    return n > BAND and A.size > SMALL and d <= 4 * THIN and (d - first <= THIN or A.dtype != float)


def _thin(A: np.ndarray, first: int, out: np.ndarray) -> None:
    """The lower triangle. With few columns, BLAS would spend much of its time rearranging them."""
    n, d = A.shape

    def of_rows(rows: slice) -> np.ndarray:
        band, part = aligned_zeros(d + 2, BAND, float), np.zeros((d + 2, d + 2))
        kernels.gram_thin(A, rows.start, rows.stop, first, band, part)
        return part[first:d, :d]

    work = A.size + _dense_cost(A, first)
    out[first:d, :d] = sum(each_block(of_rows, even_shares(n, work)))


def _dense(A: np.ndarray, first: int, out: np.ndarray) -> None:
    """The lower triangle. NumPy sees that B'B is symmetric, and does half the work."""
    n, d = A.shape
    work = _dense_cost(A, first)
    if first == 0 and (n > 3 * d or work < THREAD_COST):
        out[:d, :d], *others = each_block(lambda s: A[s].T @ A[s], even_shares(n, work))
        for other in others:
            out[:d, :d] += other
        return

    def fill(s: slice) -> None:
        np.matmul(A[:, s].T, A[:, : s.start], out=out[s, : s.start])
        np.matmul(A[:, s].T, A[:, s], out=out[s, s])

    areas = np.arange(first, d + 1.0) ** 2
    each_block(fill, [slice(first + s.start, first + s.stop) for s in even_shares(areas, work)])


def _dense_cost(A: np.ndarray, first: int) -> float:
    n, d = A.shape
    return BLAS_COST * n * (d * d - first * first) / 2


def _sparse(A: Matrix, first: int, out: np.ndarray) -> None:
    """The lower triangle, in bands that each stay in cache while the rows of A stream past."""
    (n, d), flat, index = A.shape, flatten(A), column_index(A)
    threads = len(even_shares(d, 10 * pass_cost(A)))
    by_row = Flat(np.empty(A.size), np.zeros(n + 1, np.uint64), np.empty(A.size, np.uint32))
    count = max(threads, min(n // ROWS_IN_CACHE, A.size // (SHORT * d)))
    each_block(lambda band: kernels.transpose(flat, index, *band, by_row), _bands(0, n, count))
    count = max(2 * threads, (d - first) * d // ENTRIES_IN_CACHE)
    each_block(lambda band: kernels.gram_sparse(by_row, *band, out), _bands(first, d, count))


def _bands(start: int, stop: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(np.linspace(start, stop, count + 1).astype(int).tolist()))

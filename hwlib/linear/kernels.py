"""Compiled loops behind `products`. Each fills a part of `out`, so threads can share the work."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from hwlib.runtime import inlined_kernel, inner_kernel, lean_kernel

Three = tuple[float, float, float]


class Flat(NamedTuple):
    """A matrix by columns: column j is `values[starts[j] : starts[j + 1]]`."""

    values: ndarray
    starts: ndarray
    rows: ndarray  # of each value; empty if the matrix is dense


@lean_kernel
def sums_by_column(A: Flat, u: ndarray, v: ndarray, first: int, last: int, out: ndarray) -> None:
    values, starts, rows = A
    for j in range(first, last):
        start, xx, xu, xv = starts[j], 0.0, 0.0, 0.0
        if len(rows) == len(values):
            for i in range(start, starts[j + 1]):
                x = values[i]
                xx, xu, xv = xx + x * x, xu + x * u[rows[i]], xv + x * v[rows[i]]
        else:
            for i in range(np.uint64(len(u))):
                x = np.float64(values[start + i])
                xx, xu, xv = xx + x * x, xu + x * u[i], xv + x * v[i]
        out[0, j], out[1, j], out[2, j] = xx, xu, xv


@lean_kernel
def sums_by_row(A: ndarray, u: ndarray, v: ndarray, out: ndarray) -> None:
    xx, xu, xv = out[0], out[1], out[2]
    for i in range(len(A)):
        row, u_i, v_i = A[i], u[i], v[i]
        for j in range(len(row)):
            x = np.float64(row[j])
            xx[j] += x * x
            xu[j] += x * u_i
            xv[j] += x * v_i


@lean_kernel
def combine_sparse(A: Flat, index: ndarray, W: ndarray, out: ndarray) -> None:
    """Add the columns at `index`, weighted by each row of W, to that row of `out`."""
    values, starts, rows = A
    for k in range(len(W)):
        for place, j in enumerate(index):
            w = W[k, place]
            if w != 0:
                for i in range(starts[j], starts[j + 1]):
                    out[k, rows[i]] += w * values[i]


@lean_kernel
def correlate_dense(A: ndarray, R: ndarray, first: int, last: int, out: ndarray) -> None:
    """Each column of A times four rows of R at a time, so that it is read from memory only once."""
    for j in range(first, last):
        for k in range(0, len(R), 4):
            a = b = c = d = 0.0
            for i in range(len(A)):
                x = A[i, j]
                a, b, c, d = (
                    a + x * R[k, i],
                    b + x * R[k + 1, i],
                    c + x * R[k + 2, i],
                    d + x * R[k + 3, i],
                )
            out[k, j], out[k + 1, j], out[k + 2, j], out[k + 3, j] = a, b, c, d


@lean_kernel
def correlate_sparse(A: Flat, R: ndarray, first: int, last: int, out: ndarray) -> None:
    """The same, with the vectors side by side in R: four to a cache line, or only one."""
    values, starts, rows = A
    for j in range(first, last):
        for k in range(0, len(out), 4):
            a = b = c = d = 0.0
            if len(out) == 1:
                for i in range(starts[j], starts[j + 1]):
                    a += values[i] * R[rows[i], 0]
            else:
                for i in range(starts[j], starts[j + 1]):
                    x, row = values[i], rows[i]
                    a, b = a + x * R[row, k], b + x * R[row, k + 1]
                    c, d = c + x * R[row, k + 2], d + x * R[row, k + 3]
                out[k + 1, j], out[k + 2, j], out[k + 3, j] = b, c, d
            out[k, j] = a


@lean_kernel
def gram_thin(A: ndarray, top: int, bottom: int, first: int, band: ndarray, out: ndarray) -> None:
    """Add these rows' share of A'A to its lower triangle, from row `first` on.

    Some rows at a time are turned into the columns of `band`, which stays in cache. Its products
    are taken three by three, so `band` and `out` have two spare rows, and `out` two spare columns.
    """
    d = A.shape[1]
    for start in range(top, bottom, band.shape[1]):
        height = min(band.shape[1], bottom - start)
        for j in range(d):
            for i in range(np.uint64(height)):
                band[j, i] = A[np.uint64(start) + i, j]
        for j in range(first, d, 3):
            for k in range(0, min(j + 3, d), 3):
                a = b = c = 0.0, 0.0, 0.0
                for i in range(height):
                    three = band[k, i], band[k + 1, i], band[k + 2, i]
                    a = _plus(a, band[j, i], three)
                    b = _plus(b, band[j + 1, i], three)
                    c = _plus(c, band[j + 2, i], three)
                for q in range(3):
                    out[j, k + q] += a[q]
                    out[j + 1, k + q] += b[q]
                    out[j + 2, k + q] += c[q]


@inlined_kernel
def _plus(sums: Three, x: float, three: Three) -> Three:
    return sums[0] + x * three[0], sums[1] + x * three[1], sums[2] + x * three[2]


@lean_kernel
def transpose(A: Flat, index: ndarray, top: int, bottom: int, by_row: Flat) -> None:
    """Store these rows of the columns at `index` in `by_row`, whose `starts` are zero so far.

    Each column's rows must be in order, as `Data` keeps them.
    """
    values, starts, rows = A
    ends, above, one = by_row.starts[1:], np.uint64(0), np.uint64(1)
    for j in index:
        first, last = _first_from(A, j, top), _first_from(A, j, bottom)
        above += first - starts[j]
        for i in range(first, last):
            ends[rows[i]] += one
    for row in range(top, bottom):  # each row begins empty, and its end moves on as it fills
        ends[row], above = above, above + ends[row]
    for place, j in enumerate(index):
        for i in range(_first_from(A, j, top), _first_from(A, j, bottom)):
            at = ends[rows[i]]
            by_row.values[at], by_row.rows[at], ends[rows[i]] = values[i], place, at + one


@inner_kernel
def _first_from(A: Flat, j: int, row: int) -> np.uint64:
    """Where column j's values from this row on begin."""
    return A.starts[j] + np.uint64(np.searchsorted(A.rows[A.starts[j] : A.starts[j + 1]], row))


@lean_kernel
def gram_sparse(by_row: Flat, first: int, last: int, out: ndarray) -> None:
    """Rows `first` to `last` of the lower triangle of A'A, from A stored by sorted rows."""
    values, starts, columns = by_row
    for j in range(first, last):
        for k in range(j + 1):
            out[j, k] = 0.0
    for i in range(len(starts) - 1):
        for at in range(starts[i], starts[i + 1]):
            j, x = columns[at], values[at]
            if j >= last:
                break
            if j >= first:
                for other in range(starts[i], at + np.uint64(1)):
                    out[j, columns[other]] += x * values[other]


@lean_kernel
def centre_and_mirror(G: ndarray, M: ndarray, first: int) -> None:
    """Subtract M'M from the lower triangle's rows from `first` on, and copy them to the upper."""
    d = M.shape[1]
    for top in range(first, d, 16):  # in bands, so that the columns written stay in cache
        for j in range(top, min(top + 16, d)):
            for q in range(len(M)):
                row, m = G[j], M[q, j]
                for k in range(j + 1):
                    row[k] -= m * M[q, k]
        for k in range(min(top + 16, d)):
            for j in range(max(top, k), min(top + 16, d)):
                G[k, j] = G[j, k]

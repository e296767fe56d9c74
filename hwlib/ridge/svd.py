"""A singular value decomposition that is as accurate for a rate as for a timestamp beside it.

An ordinary SVD has errors in proportion to the longest column, which can swamp a short one whole.
"""

import numpy as np
from scipy import linalg

from hwlib.linear.design import EPS

MAX_UNIT_RATIO = 1e4  # of the longest column to the shortest, for an ordinary SVD


def svd_in_any_units(
    Z: np.ndarray, lengths: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """U, s and V, less the directions that are only rounding error, and a bound on their size.

    Each column's rounding error is at most `noise` times its entry in `lengths`.
    """
    # The rank does not depend on the units, so find it without them. Then Z = U core.
    U, s, Vt = np.linalg.svd(Z / lengths, full_matrices=False)
    noise *= s.max(initial=1)
    rank = np.sum(s > noise)
    dropped = 2 * s[rank:].max(initial=0) + 4 * EPS  # what was measured, and as much for its error
    U, core = U[:, :rank], s[:rank, None] * Vt[:rank] * lengths
    if rank == 0 or lengths.max() < MAX_UNIT_RATIO * lengths.min():
        rotation, s, Vt = np.linalg.svd(core, full_matrices=False)
        return U @ rotation, s, Vt.T, dropped * lengths.max() if rank < len(lengths) else 0.0

    # Pivoting takes the long columns first. What is left of one that depends on those before it
    # is rounding error, and is removed, or it would pass for a feature beside the short columns.
    Q, R, order = linalg.qr(core, mode="economic", pivoting=True)
    left_over = np.sqrt(np.cumsum(R[::-1] ** 2, axis=0)[::-1])
    is_noise = left_over <= noise * lengths[order]
    R[is_noise] = 0
    dropped += 2 * (left_over * is_noise / lengths[order]).max()
    pivots = np.arange(len(order)) < rank
    dependent = np.triu(is_noise).any(axis=0) | ~pivots
    rotation, s, V = _by_jacobi(R)
    hidden = dropped * lengths[order][dependent].max(initial=0)
    return U @ Q @ rotation, s, V[np.argsort(order)], hidden


def _by_jacobi(R: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Jacobi's method keeps small singular values, if it is the columns that differ in scale.

    R's rows do, so it is first written as T'Q', where T' is square and Q has orthonormal columns.
    """
    longest_first = np.argsort(-np.abs(R).max(axis=0), kind="stable")
    Q, T, order = linalg.qr(R.T[longest_first], mode="economic", pivoting=True)
    s, U, V, work, _, _ = linalg.lapack.dgejsv(T.T, joba=2, jobr=0, jobp=0)
    return U[np.argsort(order)], s * work[0] / work[1], (Q @ V)[np.argsort(longest_first)]

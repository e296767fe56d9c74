"""Two ways to the upper triangular R with R'R = A'A, from which least squares follows.

Cholesky's is several times quicker, but A'A has the square of A's condition number. So it is tried
first, and QR takes over where it would lose too many digits.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg

from hwlib.linear.inputs import Matrix
from hwlib.linear.products import as_array

MAX_CONDITION = 1e8  # of A'A. Up to this, solutions keep 8 digits or more.


def by_cholesky(gram: np.ndarray, centring: np.ndarray | float = 0.0) -> np.ndarray | None:
    """R from A'A, which is overwritten, or None if that is too ill-conditioned to trust.

    The units of A's columns cost no accuracy, so they are left out of the condition number.
    `centring` is what was subtracted from the diagonal, whose rounding error remains.
    """
    squares = gram.diagonal() + centring
    if not (np.isfinite(squares) & (squares > 0)).all():
        return None
    R, failed = linalg.lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        return None
    unit = R / np.sqrt(squares)
    # dpocon wants the 1-norm of unit'unit, and this is a bound on it.
    norm = (np.abs(unit).sum(axis=1) @ np.abs(unit)).max(initial=1)
    return R if linalg.lapack.dpocon(unit, norm)[0] > 1 / MAX_CONDITION else None


def by_qr(blocks: Iterable[Matrix], width: int) -> np.ndarray:
    """R from A itself, which comes in blocks of rows so that it is never dense all at once."""
    R = np.zeros((0, width))
    for block in blocks:
        R = np.asarray(np.linalg.qr(np.vstack([R, as_array(block)]), mode="r"))
    return R

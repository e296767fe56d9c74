"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008).

The users' factors X (m × f) and the items' factors Y (f × n) minimize

    Σ_u Σ_i c_ui (p_ui - x_u y_i)² + lam (|X|² + |Y|²),

summed over every user and item. The preference p_ui is 1 where the rating r_ui is positive and 0
elsewhere, and the confidence is c_ui = 1 + alpha r_ui.
"""

from dataclasses import replace
from typing import Any

from hwlib.als import tuning
from hwlib.als.evaluation import evaluate, popularity, split
from hwlib.als.fitting import alternate
from hwlib.als.inputs import check_ratings
from hwlib.als.model import Model, Ranker
from hwlib.als.settings import Settings
from hwlib.linear.inputs import check_count, check_number

__all__ = ["Model", "Ranker", "evaluate", "fit", "popularity", "split"]

MAX_FACTORS = 1024


def fit(
    R: Any,
    factors: int | None = None,
    lam: float | None = None,
    alpha: float | None = None,
    iterations: int = 15,
    tol: float = 1e-4,
    seed: int = 0,
    *,
    epsilon: float | None = None,
    boost: float | None = None,
) -> Model:
    """Fit `factors` factors to ratings, with penalty `lam` and confidence `1 + alpha * r`.

    Whichever of the three are left out are chosen on held-out ratings, and `boost` with them: the
    weight of popularity in the scores. With `alpha` is chosen `epsilon`, which makes the confidence
    `1 + alpha * log(1 + r / epsilon)`. With all three given, neither is used unless it is given.

    `R` is `datasets.ratings()`, a log in a DataFrame, or a users × items array, sparse matrix or
    DataFrame with 0 for a missing rating. An iteration updates every item and then every user.
    Fitting stops early once one lowers the loss by less than the fraction `tol`; 0 runs them all.
    """
    iterations, tol = check_count("iterations", iterations), check_number("tol", tol)
    amounts = {"lam": lam, "alpha": alpha, "epsilon": epsilon, "boost": boost}
    given: dict[str, Any] = {k: check_number(k, v) for k, v in amounts.items() if v is not None}
    if factors is not None:
        given["factors"] = check_count("factors", factors, 1, MAX_FACTORS)
    if epsilon == 0:
        raise ValueError("epsilon must be above 0")
    data = check_ratings(R)
    if not data.matrix.nnz:
        raise ValueError("R holds no positive rating")

    if alpha is not None:
        given.setdefault("epsilon", None)
    if None in (factors, lam, alpha):
        settings, validation = tuning.choose(data.matrix, given, seed)
    else:
        settings, validation = Settings(**{"boost": 0.0, **given}), None
    return replace(alternate(data, settings, iterations, tol, seed), validation=validation)

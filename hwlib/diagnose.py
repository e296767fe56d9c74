"""Checks of a learner's own solver, which say what is wrong with it.

Each runs the function on a few small problems. A well-known mistake is named in the `CheckFailed`
only if it would give the very same results on all of them, and no other mistake would.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import inv, solve
from scipy import sparse

from hwlib import textbook
from hwlib.check import CheckFailed

Solver = Callable[..., Any]


@dataclass(frozen=True)
class _Descent:
    """Algorithm 2, with a switch for each step that can go wrong. The defaults are right."""

    offset: str = "free"
    shifts_yhat: bool = True
    refreshes_yhat: bool = True
    in_a: float = 2  # a_k = in_a Σ x², and c_k = in_c Σ x (y - ŷ) + in_own Σ x² w_k
    in_c: float = 2
    in_own: float = 2
    shrink: float = 1
    columns: tuple[int, int | None] = (0, None)

    def sweep(self, X: Any, y: Any, lam: float, w: Any, w0: float, offset_first: bool) -> Any:
        w, r = w.copy(), y - X @ w - w0
        if offset_first:
            old, w0 = w0, self._next_offset(y, r, lam, w0)
            if self.shifts_yhat:
                r -= w0 - old
        for k in range(len(w))[slice(*self.columns)]:
            x, old = X[:, k], w[k]
            c = self.in_c * x @ r + self.in_own * x @ x * old
            w[k] = (c - self.shrink * np.sign(c) * lam) / (self.in_a * x @ x) if abs(c) > lam else 0
            if self.refreshes_yhat:
                r -= (w[k] - old) * x
        return w, w0 if offset_first else self._next_offset(y, r, lam, w0)

    def _next_offset(self, y: np.ndarray, r: np.ndarray, lam: float, w0: float) -> float:
        free, a = w0 + r.mean(), 2 * len(y)
        wrong = {"zero": 0, "mean of y": y.mean(), "mean residual": r.mean()}
        wrong["penalized"] = textbook.soft_threshold(a * free, a, lam)
        return wrong.get(self.offset, free)


_LASSO_MISTAKES = {
    "the offset w0 is penalized, but it must be free": _Descent(offset="penalized"),
    "there is no offset: w0 stays at 0": _Descent(offset="zero"),
    "w0 stays at the mean of y, but it must follow that of y - Xw": _Descent(offset="mean of y"),
    "the mean of y - ŷ is the change in w0, not its new value": _Descent(offset="mean residual"),
    "ŷ is not shifted after w0 changes": _Descent(shifts_yhat=False),
    "ŷ is not refreshed after each w_k changes": _Descent(refreshes_yhat=False),
    "a factor of 2 is missing from a_k and c_k, which doubles λ": _Descent(
        in_a=1, in_c=1, in_own=1
    ),
    "a factor of 2 is missing from a_k": _Descent(in_a=1, in_own=1),
    "a factor of 2 is missing from c_k": _Descent(in_c=1, in_own=1),
    "a factor of 2 is missing from the sum in c_k, though a_k w_k is right": _Descent(in_c=1),
    "there is a factor of 2 too many, which halves λ": _Descent(in_a=4, in_c=4, in_own=4),
    "c_k lacks the term a_k w_k, which takes feature k back out of ŷ": _Descent(in_own=0),
    "the weights that pass the threshold are not shrunk by λ": _Descent(shrink=0),
    "λ is applied with the wrong sign: it must move c_k towards 0": _Descent(shrink=-1),
    "the first column is skipped": _Descent(columns=(1, None)),
    "the last column is skipped": _Descent(columns=(0, -1)),
}


def lasso(f: Solver) -> None:
    """Check `f(X, y, lam, w=..., w0=..., sweeps=...) -> (w, w0)`, on a `csc_matrix` X.

    It must start from `w` and `w0`, and make at most `sweeps` sweeps, in any order.
    """

    def run(X: np.ndarray, y: np.ndarray, lam: float, w: Any, w0: float, sweeps: int) -> Any:
        result = _call(f, sparse.csc_matrix(X), y, lam, w=w.copy(), w0=w0, sweeps=sweeps)
        if result.size != len(w) + 1:
            raise CheckFailed("the Lasso solver: it must return the weights and offset, (w, w0)")
        return result

    # The first problem needs every column, and the second drops some. No column is centred, and
    # the start is far from the minimum, so that every step of a sweep matters.
    rng, problems = np.random.default_rng(0), []
    full, partial = np.array([3, -2, 2, 1.5, -3, 2.5]), np.array([2, 0, 0, -3, 0, 0, 4])
    for N, truth, lam in [(30, full, 3.0), (40, partial, 25.0)]:
        X = rng.normal(0.5, 1, (N, len(truth))) * (rng.random((N, len(truth))) < 0.6)
        y = X @ truth + 5 + rng.normal(size=N)
        problems.append((X, y, lam, rng.normal(size=len(truth)), -2.0))

    if symptom := _lasso_symptom(run, problems):
        seen = np.concatenate([run(*problem, 1) for problem in problems])
        fitting = {
            mistake
            for mistake, descent in _LASSO_MISTAKES.items()
            for offset_first in (True, False)
            if _near(seen, [_flat(descent.sweep(*problem, offset_first)) for problem in problems])
        }
        # Without this, a right sweep with the offset last would pass for one that does not shift ŷ.
        right = [_flat(_Descent().sweep(*problem, offset_first=False)) for problem in problems]
        named = len(fitting) == 1 and not _near(seen, right)
        raise CheckFailed(f"the Lasso solver: {fitting.pop() if named else symptom}")
    print("✓ the Lasso solver finds the minimum, uses its warm start and allows an empty column")


def _lasso_symptom(run: Solver, problems: list[tuple]) -> str:
    """What a solver does that coordinate descent would not, or an empty text."""
    for X, y, lam, start, offset in problems:
        zeros, minimum = 0 * start, textbook.algorithm1(X, y, lam)
        if not _near(run(X, y, lam, zeros, 0.0, 300), minimum, 2e-3):
            return "it does not reach the minimum"
        if _near(run(X, y, lam, start, offset, 1), run(X, y, lam, zeros, 0.0, 1)):
            return "it ignores the warm start, or the limit on sweeps"
        if not _near(run(X, y, lam, *minimum, 1), minimum, 2e-3):
            return "given the solution as a warm start, it moves away"
        padded = run(np.c_[0 * y, X], y, lam, np.r_[0, zeros], 0.0, 300)
        if not _near(padded, (0, *minimum), 2e-3):
            return "an empty column has a_k = 0, and must get w_k = 0"

    # Whatever the order of a sweep, the coordinate that moved last has a slope of zero.
    X, y, lam, start, offset = problems[0]
    *w, w0 = run(X, y, lam, start, offset, 1)
    r = y - X @ w - w0
    slopes = np.r_[lam * np.sign(w) - 2 * X.T @ r, -2 * r.sum()]
    return "" if np.abs(slopes).min() < 1e-3 else "an update works from out-of-date predictions"


def ridge(f: Solver) -> None:
    """Check `f(X, y, d2) -> theta`, on standardized X and centred y."""
    rng, problems = np.random.default_rng(0), []
    for n, d, d2 in [(20, 4, 7.0), (12, 5, 0.3), (6, 9, 1.5)]:
        X, y = rng.normal(size=(n, d)), rng.normal(size=n)
        problems.append(((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean(), d2))

    def mistakes(X: np.ndarray, y: np.ndarray, d2: float) -> dict[str, Any]:
        penalties = {
            "d2 is already δ², and must not be squared again": d2**2,
            "the penalty is d2, not its square root": d2**0.5,
            "the penalty is subtracted, but it must be added": -d2,
            "a stray factor of 2 doubles the penalty": 2 * d2,
            "a stray factor of 2 halves the penalty": d2 / 2,
            "the squared errors are averaged, but they must be summed": len(y) * d2,
            "the penalty is ignored": 0,
        }
        wrong = {mistake: textbook.ridge(X, y, penalty) for mistake, penalty in penalties.items()}
        everywhere = solve(X.T @ X + d2, X.T @ y)
        return wrong | {"d2 is added to every entry, not to the diagonal alone": everywhere}

    # Some mistakes leave the wide problem singular, so the tall ones alone name them.
    _judge("the ridge function", f, problems[:2], textbook.ridge, mistakes)
    _judge("the ridge function, on wide data", f, problems[2:], textbook.ridge, lambda *_: {})
    print("✓ the ridge function finds the minimum, on tall and on wide data")


def posterior(f: Solver) -> None:
    """Check `f(X, y, Sigma, Delta) -> (m, V)`, with full noise and prior covariance matrices."""
    rng, problems = np.random.default_rng(0), []
    for n, d in [(7, 3), (5, 4)]:
        Sigma, Delta = np.cov(rng.normal(0, 2, (n, 2 * n))), np.cov(rng.normal(0, 0.5, (d, 2 * d)))
        problems.append((rng.normal(size=(n, d)), rng.normal(size=n), Sigma, Delta))

    def right(X: np.ndarray, y: np.ndarray, Sigma: np.ndarray, Delta: np.ndarray) -> tuple:
        V = inv(X.T @ solve(Sigma, X) + inv(Delta))
        return V @ X.T @ solve(Sigma, y), V

    def mistakes(X: np.ndarray, y: np.ndarray, S: np.ndarray, D: np.ndarray) -> dict[str, Any]:
        m, V = right(X, y, S, D)
        return {
            "the covariance Σ is used as a precision: invert it": right(X, y, inv(S), D),
            "the covariance Δ is used as a precision: invert it": right(X, y, S, inv(D)),
            "both covariances are used as precisions: invert them": right(X, y, inv(S), inv(D)),
            "the prior is ignored": right(X, y, S, 1e15 * D),
            "the noise covariance Σ is ignored": right(X, y, np.eye(len(S)), D),
            "only the diagonal of Σ is used": right(X, y, np.diag(S.diagonal()), D),
            "only the diagonal of Δ is used": right(X, y, S, np.diag(D.diagonal())),
            "m is right, but V is the precision: invert it": (m, inv(V)),
            "V is right, but m lacks the Σ⁻¹ in front of y": (V @ X.T @ y, V),
            "the mean comes first: return (m, V)": (V, m),
        }

    _judge("the posterior", f, problems, right, mistakes)
    print("✓ the posterior has the right mean and covariance, with correlated noise and prior")


def als_step(f: Solver) -> None:
    """Check `f(Y, r_u, lam, alpha) -> x_u`, where Y is f × n and `r_u` holds the n ratings."""
    rng = np.random.default_rng(0)
    problems = [
        (rng.normal(size=(3, 9)), np.array([5.0, 0, 0, 1, 0, 3, 0, 0, 2]), 1.7, 3.0),
        (rng.normal(size=(4, 6)), np.array([0, 0.5, 4, 0, 2.5, 0]), 0.4, 7.0),
    ]

    def mistakes(Y: np.ndarray, r: np.ndarray, lam: float, alpha: float) -> dict[str, Any]:
        p, c = (r > 0).astype(float), 1 + alpha * r

        def step(c: Any = c, p: np.ndarray = p, lam: float = lam) -> np.ndarray:
            return np.linalg.lstsq((Y * c) @ Y.T + lam * np.eye(len(Y)), Y @ (c * p))[0]

        return {
            "the zeros are skipped, but an unrated item has p = 0 and c = 1": step(c * p),
            "the confidence is 1 + alpha * r, not alpha * r": step(alpha * r),
            "a rated item's confidence is 1 + alpha * r, not alpha * r": step(c - p),
            "the confidence grows with the rating r, not the preference p": step(1 + alpha * p),
            "the confidence is ignored": step(1.0),
            "alpha is fixed at 40, but it is an argument": step(1 + 40 * r),
            "the confidence is applied twice": step(c**2),
            "the target is the preference p, which is 0 or 1, not the rating r": step(p=r),
            "C_u is missing from the factor p_u C_u Yᵀ": step(p=p / c),
            "the penalty is ignored": step(lam=0),
            "the penalty is lam, not its square": step(lam=lam**2),
            "a stray factor of 2 doubles the penalty": step(lam=2 * lam),
            "a stray factor of 2 halves the penalty": step(lam=lam / 2),
        }

    _judge("the ALS step", f, problems, textbook.als_step, mistakes)
    print("✓ the ALS step finds the minimum, over rated and unrated items alike")


def _call(f: Solver, *arguments: Any, **options: Any) -> np.ndarray:
    """Call `f` on copies, which it is free to change, and flatten what it returns."""
    copies = [value if np.isscalar(value) else value.copy() for value in arguments]
    with np.errstate(all="ignore"):
        return _flat(f(*copies, **options))


def _flat(result: Any) -> np.ndarray:
    parts = result if isinstance(result, tuple | list) else [result]
    return np.concatenate([np.asarray(part, dtype=float).ravel() for part in parts])


def _near(result: np.ndarray, expected: Any, tol: float = 1e-6) -> bool:
    expected = _flat(expected)
    return result.shape == expected.shape and np.allclose(result, expected, rtol=0, atol=tol)


def _judge(claim: str, f: Solver, problems: list, right: Solver, mistakes: Solver) -> None:
    """`right` and `mistakes` give, for a problem, the true result and the wrong ones by name."""
    seen = np.concatenate([_call(f, *problem) for problem in problems])
    expected = [_flat(right(*problem)) for problem in problems]
    if _near(seen, expected):
        return
    wrong = [mistakes(*problem) for problem in problems]
    fitting = [name for name in wrong[0] if _near(seen, [_flat(each[name]) for each in wrong])]
    if len(fitting) == 1:
        raise CheckFailed(f"{claim}: {fitting[0]}")
    raise CheckFailed(
        f"{claim}: it returns {seen.round(3)} in place of {_flat(expected).round(3)}",
        hint=f"{claim}: its results on small test problems are not the right ones",
    )

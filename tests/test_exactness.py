"""Ridge, leave-one-out and the posterior on hostile data, beside 120-digit arithmetic."""

import warnings

import hostile
import mpmath
import numpy as np
import pytest
from scipy import sparse

from hwlib import bayes, ridge
from hwlib.linear import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error", "ignore::hwlib.linear.GridEdgeWarning")
SEEDS = range(48)


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(hostile.DIGITS):
        yield


def options_for(seed):
    rng = np.random.default_rng([seed, 1])
    store = sparse.csr_array if rng.random() < 0.3 else np.asarray
    return store, {"intercept": rng.random() < 0.8, "standardize": rng.random() < 0.3}


def penalties(case, intercept, standardize):
    """What multiplies each squared weight. A constant column's is arbitrary."""
    Z = hostile.centred(case.X, case.y, case.weights, intercept)[0]
    total = len(Z) if case.weights is None else hostile.exact(case.weights).sum()
    return np.array([v if standardize and v > 1e-60 else 1 for v in (Z * Z).sum(axis=0) / total])


def exact_ridge(X, y, weights, intercept, damping):
    Z, v, means, mean = hostile.centred(X, y, weights, intercept)
    w = hostile.solve(Z.T @ Z + np.diag(damping), v @ Z)
    return w, mean - means @ w


def objective(case, w, w0, damping):
    residual = hostile.exact(case.y) - hostile.exact(case.X) @ w - w0
    return (residual**2 * (1 if case.weights is None else case.weights)).sum() + damping @ w**2


@pytest.mark.parametrize("seed", SEEDS)
def test_ridge_reaches_its_minimum_and_the_gap_is_a_bound(seed):
    case, (store, options), lams = hostile.case(seed), options_for(seed), [1e-6, 1.0, 1e4]
    data = {"X": store(case.X), "y": case.y, "sample_weight": case.weights, **options}
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as seen:
        fits = [*ridge.path(lams=lams, **data), ridge.fit(lam=1.0, **data)]
    assert bool(seen) != all(fit.converged for fit in fits)
    for fit in fits:
        damping = fit.lam * penalties(case, **options)
        best = exact_ridge(case.X, case.y, case.weights, options["intercept"], damping)
        least = objective(case, *best, damping)
        reached = objective(case, hostile.exact(fit.w), fit.w0, damping)
        assert max(reached, fit.objective) - least <= fit.gap + 1e-12 * least
        assert float(reached) == pytest.approx(float(least), rel=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_leave_one_out_equals_exact_refitting(seed):
    case, (store, options) = hostile.case(seed), options_for(seed)
    lam, n = [1e-6, 1e-2, 1.0][seed // 12 % 3], len(case.y)
    weights = np.ones(n) if case.weights is None else case.weights
    damping, errors = lam * penalties(case, **options), np.zeros(n)
    for i in np.flatnonzero(weights):
        others = weights * (np.arange(n) != i)
        w, w0 = exact_ridge(case.X, case.y, others, options["intercept"], damping)
        errors[i] = case.y[i] - hostile.exact(case.X[i]) @ w - w0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Ridge did not converge")  # the test above judges that
        result = ridge.cv(store(case.X), case.y, [lam], sample_weight=case.weights, **options)
    assert result.mse[0] == pytest.approx(np.average(errors**2, weights=weights), rel=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_posterior_is_right_or_says_that_it_may_not_be(seed):
    case, (store, options) = hostile.case(seed), options_for(seed)
    (n, d), intercept, rng = case.X.shape, options["intercept"], np.random.default_rng(seed)
    noise, prior = 10 ** rng.uniform(-2, 1, n), 10 ** rng.uniform(-2, 3, d)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as seen:
        found = bayes.posterior(store(case.X), case.y, noise, prior, intercept)

    A, y = hostile.exact(np.c_[case.X, np.ones((n, int(intercept)))]), hostile.exact(case.y)
    damping = np.r_[1 / hostile.exact(prior), [0] * int(intercept)]
    precision = mpmath.matrix((A.T / noise @ A + np.diag(damping)).tolist())
    cov = np.array(mpmath.inverse(precision).tolist())
    mean, sd = cov @ (y / noise @ A), np.sqrt(cov.diagonal().astype(float))
    misfit = ((y - A @ mean) ** 2 / noise).sum() + damping @ mean**2
    log_dets = np.log(noise).sum() + np.log(prior).sum() + mpmath.log(mpmath.det(precision))
    log_evidence = -((n - intercept) * np.log(2 * np.pi) + log_dets + misfit) / 2

    # A warning is in order only where some weight is far vaguer than its column alone would be.
    vagueness = sd * np.sqrt([float(precision[j, j]) for j in range(len(sd))])
    assert not seen or vagueness.max() > 1e10
    error = np.abs(found.mean - mean[:d].astype(float))
    assert seen or (error <= 1e-5 * (sd + np.abs(mean))[:d]).all()
    assert seen or found.sd == pytest.approx(sd[:d], rel=1e-5, abs=0)
    assert seen or found.log_evidence == pytest.approx(float(log_evidence), rel=1e-5)

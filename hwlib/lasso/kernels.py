"""The inner loop, compiled: coordinate descent on the working set. Start at the two `descend`s.

Half the objective is |r|²/2 + Σ t_j |w_j|, where the threshold t_j is half of feature j's penalty.
With the slope g_j = z_j'r and a_j = |z_j|², the update of `textbook.algorithm2` reads

    w_j ← soft_threshold(g_j + a_j w_j, t_j) / a_j.

An iterate carries a `state`, which makes g_j cheap and is linear in w:

- by residual, it is y - A w followed by M w, and the matrix is A (see `linear.design`);
- by Gram matrix, it is g itself, and the matrix is Z'Z.

`&` stands for `and` where the first test alone would be a branch that is hard to predict.
numba's cache misses edits in other files, so all that they call stays in this one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from hwlib.linear.design import EPS
from hwlib.linear.kernels import Flat
from hwlib.runtime import inlined_kernel, inner_kernel, lean_kernel

GREEDY = 0.3  # a sweep by Gram matrix skips the updates that gain under this share of the most
MAX_STRIDE = 2.0  # beyond this many times its last move, the path has usually bent
MOMENTUM_EVERY = 0.3  # sweeps by Gram matrix: a shorter move says little about the way ahead
MAX_MOMENTUM = 0.9  # from 1 up, rounding error in the state would grow at every sweep
GUESSES = 2  # failures of a corrected proof, after which a fit must earn the plain one
OVERRUN = 0.3  # of the work so far, added to a forecast in case that is always too hopeful
ROUNDING = 1e-30  # a gain below this share of the numbers in play is rounding error
CANCELLING = 1e3  # times y'y: weighted columns with more than this mostly cancel each other
DAMPING = 1e-12  # of a column's squared length: well above the Gram matrix's rounding error
SURVEY_COST = 10  # for each feature, in the units of `costs`
UPDATE_COST = 1 / 3  # of a step in updating the factor, which mostly stays in cache
BLOCK = 16  # features that join the Cholesky factor in one pass over it


class Features(NamedTuple):
    """The Lasso on the working set."""

    places: ndarray  # of these features among all
    matrix: Flat  # a step in w_j takes column j from the state,
    offsets: ndarray  # and adds row j of this, which is M', to the state's end
    columns: ndarray  # which is column j, in a sparse matrix that may hold others too
    narrow: ndarray  # a dense matrix's values in float32, for steps to use; or empty
    norms: ndarray  # a_j
    raw_norms: ndarray  # a_j before centring, to which rounding errors are in proportion
    half_penalty: ndarray  # t_j / lam
    Zy: ndarray
    yy: float
    step_cost: float  # the work of one update, on average


class Iterate(NamedTuple):
    w: ndarray
    state: ndarray


class Iterates(NamedTuple):
    """The iterate that descent works on, and two earlier ones to extrapolate from."""

    now: Iterate
    last_sweep: Iterate
    last_penalty: Iterate
    slopes: ndarray  # as the latest sweep by residual found them
    gains: ndarray  # of updating each weight, at the latest survey


class Fits(NamedTuple):
    """The search at some falling penalties. Each field has a row or an entry for each."""

    lams: ndarray
    W: ndarray
    objective: ndarray
    gap: ndarray
    sweeps: ndarray  # one that skips features counts as a part of one
    work: ndarray  # done since the last Newton step
    failures: ndarray  # counted by `Prover.settle`; each makes the goals ten times as strict
    done: ndarray


class Limits(NamedTuple):
    """When to stop."""

    gap: float  # a fit is done at this duality gap, as a share of the objective,
    gain: float  # or when all the updates together would gain only this share (if corrected),
    sweeps: int  # or after this many sweeps
    work: float  # the call returns after this much work, done or not,
    patience: float = math.inf  # or if a fit by residual looks set to need this much more


class Factor(NamedTuple):
    """R'R is the Gram matrix of the first `size[0]` features of `members`."""

    R: ndarray
    members: ndarray
    size: ndarray
    holds: ndarray  # whether each feature is a member
    scratch: ndarray  # BLOCK rows


class Survey(NamedTuple):
    """How far an iterate is from the minimum."""

    gap: float  # the duality gap, as a share of the objective
    total_gain: float  # of updating each weight alone, as a share of the objective
    best_gain: float  # of any one update; 0 if that is no more than rounding error


@lean_kernel
def descend_by_residual(
    features: Features, iterates: Iterates, fits: Fits, rows: ndarray, limits: Limits
) -> float:
    """Solve these rows of `fits` in turn, by sweeps with momentum. Return the work done."""
    now, last_sweep, k, work = iterates.now, iterates.last_sweep, len(features.places), 0.0
    slopes, gains = iterates.slopes, iterates.gains
    for i, row in enumerate(rows):
        lam, sweeps, early_gain, forecast = fits.lams[row], 0, 0.0, 0.0
        _warm_start(features, iterates, fits, rows, i)
        _extrapolate(features, last_sweep, now, 0.0)  # only a copy: no momentum yet
        while not fits.done[row] and work < limits.work and forecast <= limits.patience:
            momentum = _best_momentum(features, last_sweep, now, lam, by_gram=False)
            _extrapolate(features, last_sweep, now, momentum)
            _sweep(features, now, lam, slopes)
            work, sweeps = work + _charge(features, fits, row, k), sweeps + 1
            survey = _survey(features, now.w, slopes, lam, gains)
            fits.done[row] = _is_done(survey, limits, fits.failures[row], fits.sweeps[row])
            if sweeps == 2:  # the first says more about the start than about the pace
                early_gain = survey.total_gain
            to_go = _sweeps_to_go(survey, early_gain, sweeps - 2, limits.gap)
            forecast = to_go * k * features.step_cost + OVERRUN * fits.work[row]
        _store(features, now.w, fits.W[row])
        if not fits.done[row]:
            break
    return work


@lean_kernel
def descend_by_gram(
    features: Features,
    iterates: Iterates,
    fits: Fits,
    rows: ndarray,
    limits: Limits,
    factor: Factor,
) -> float:
    """The same with greedy sweeps, and a Newton step whenever they have cost as much as one."""
    now, last_sweep, gains, work = iterates.now, iterates.last_sweep, iterates.gains, 0.0
    for i, row in enumerate(rows):
        lam = fits.lams[row]
        _warm_start(features, iterates, fits, rows, i)
        _extrapolate(features, last_sweep, now, 0.0)  # only a copy: no momentum yet
        survey, pushed_at = _survey(features, now.w, now.state, lam, gains), fits.sweeps[row]
        while not fits.done[row] and work < limits.work:
            steps = _greedy_sweep(features, now, lam, gains, GREEDY * survey.best_gain)
            work += _charge(features, fits, row, steps)
            if fits.work[row] > _newton_cost(now.w, factor):
                work += _newton_step(features, now, lam, factor, limits.work - work)
                if work < limits.work:  # or it was cut short, and goes on in the next call
                    fits.work[row] = 0.0
            elif fits.sweeps[row] > pushed_at + MOMENTUM_EVERY:
                momentum = _best_momentum(features, last_sweep, now, lam, by_gram=True)
                _extrapolate(features, last_sweep, now, momentum)
                pushed_at = fits.sweeps[row]
            survey = _survey(features, now.w, now.state, lam, gains)
            fits.done[row] = _is_done(survey, limits, fits.failures[row], fits.sweeps[row])
        _store(features, now.w, fits.W[row])
        if work >= limits.work:
            break
    return work


@inner_kernel
def _warm_start(features: Features, iterates: Iterates, fits: Fits, rows: ndarray, i: int) -> None:
    """Start on the line through the two fits before, unless this one has weights of its own."""
    now, row = iterates.now, rows[i]
    _extrapolate(features, iterates.last_penalty, now, _stride(fits.lams, rows, i))
    if i == 0 or fits.sweeps[row] > 0:
        for j, place in enumerate(features.places):
            if fits.W[row, place] != now.w[j]:
                _move(features, now, j, fits.W[row, place])


@inner_kernel
def _store(features: Features, w: ndarray, weights: ndarray) -> None:
    for j, place in enumerate(features.places):
        weights[place] = w[j]


@inner_kernel
def _charge(features: Features, fits: Fits, row: int, steps: int) -> float:
    """Count a sweep of so many steps, with the survey after it, and return its work."""
    k = len(features.places)
    work = steps * features.step_cost + SURVEY_COST * k
    fits.sweeps[row] += min(work / (k * features.step_cost), 1.0)
    fits.work[row] += work
    return work


@inner_kernel
def _is_done(survey: Survey, limits: Limits, failures: float, sweeps: float) -> bool:
    strictness = 10.0**failures
    if failures < GUESSES and survey.total_gain * strictness <= limits.gain:
        return True  # a guess that a corrected proof will hold
    return survey.gap * strictness <= limits.gap or survey.best_gain == 0 or sweeps >= limits.sweeps


@inner_kernel
def _sweeps_to_go(survey: Survey, early_gain: float, since: int, goal: float) -> float:
    """At the pace of the last `since` sweeps. The gap falls as the square root of the gain."""
    if since < 2:
        return 0.0
    pace = math.log(early_gain / survey.total_gain) / (2 * since)
    return math.log(survey.gap / goal) / pace if pace > 0 else math.inf


@inner_kernel
def _updated(g: float, a: float, w: float, threshold: float) -> float:
    c = g + a * w
    return (c - min(max(c, -threshold), threshold)) / a


@inner_kernel
def _sweep(features: Features, now: Iterate, lam: float, slopes: ndarray) -> None:
    """Algorithm 2. The slopes that it meets on the way stand in for those at the end."""
    for j, w in enumerate(now.w):
        slopes[j] = _slope(features, now.state, j)
        new = _updated(slopes[j], features.norms[j], w, lam * features.half_penalty[j])
        if new != w:
            _move(features, now, j, new)


@inner_kernel
def _greedy_sweep(
    features: Features, now: Iterate, lam: float, gains: ndarray, least_gain: float
) -> int:
    """Every slope is at hand, so update only the weights with most to gain. Count them."""
    steps = 0
    for j in range(len(gains)):
        if gains[j] > least_gain:
            a, w = features.norms[j], now.w[j]
            new = _updated(now.state[j], a, w, lam * features.half_penalty[j])
            if a * (new - w) ** 2 > least_gain / 2:  # earlier steps may have taken the gain
                _move(features, now, j, new)
                steps += 1
    return steps


@inner_kernel
def _survey(features: Features, w: ndarray, slopes: ndarray, lam: float, gains: ndarray) -> Survey:
    """Note what each update would gain, and estimate the gap as `certificate` will find it."""
    rss, size = features.yy, features.yy
    penalty = wg = total_gain = 0.0
    best_gain, violation = _bits(0.0), _bits(1.0)
    for j in range(len(w)):
        g, a, threshold = slopes[j], features.norms[j], lam * features.half_penalty[j]
        gains[j] = a * (_updated(g, a, w[j], threshold) - w[j]) ** 2
        total_gain += gains[j]
        best_gain = max(best_gain, _bits(gains[j]))
        violation = max(violation, _bits(abs(g) / threshold))
        rss -= w[j] * (features.Zy[j] + g)
        penalty += 2 * threshold * abs(w[j])
        wg += w[j] * g
        size += features.raw_norms[j] * w[j] ** 2
    rss, shrink, best = max(rss, 0.0), 1 / _float(violation), _float(best_gain)
    gap = (1 - shrink) ** 2 * rss + penalty - 2 * shrink * wg
    objective = rss + penalty
    # Weights can grow until the rounding error in Z'Z outweighs the objective. Then it leads them.
    lost = size > CANCELLING * features.yy and EPS * size > objective
    if lost or best <= ROUNDING * size:
        best = 0.0
    return Survey(gap / objective, total_gain / objective, best)


@inner_kernel
def _bits(x: float) -> int:
    """Floats that are not negative sort as their bits do, and an integer maximum vectorizes."""
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@inner_kernel
def _float(bits: int) -> float:
    return np.int64(bits).view(np.float64)


# Keeping the state


@inlined_kernel
def _slope(features: Features, state: ndarray, j: int) -> float:
    """z_j'r, from a state by residual."""
    (values, starts, rows), offsets = features.matrix, features.offsets
    n, total = len(state) - offsets.shape[1], 0.0
    if len(rows) == len(values):
        column = features.columns[j]
        for i in range(starts[column], starts[column + 1]):
            total += values[i] * state[rows[i]]
    else:
        start = starts[j]
        for i in range(np.uint64(n)):
            total += values[start + i] * state[i]
    for q in range(offsets.shape[1]):
        total += offsets[j, q] * state[n + q]
    return total


@inlined_kernel
def _move(features: Features, now: Iterate, j: int, new: float) -> None:
    """Set w_j, and bring the state up to date."""
    (values, starts, rows), offsets, state = features.matrix, features.offsets, now.state
    n, step = len(state) - offsets.shape[1], new - now.w[j]
    now.w[j] = new
    if len(rows) == len(values):
        column = features.columns[j]
        for i in range(starts[column], starts[column + 1]):
            state[rows[i]] -= step * values[i]
    elif len(features.narrow):
        start = starts[j]
        for i in range(np.uint64(n)):
            state[i] -= step * features.narrow[start + i]
    else:
        start = starts[j]
        for i in range(np.uint64(n)):
            state[i] -= step * values[start + i]
    for q in range(offsets.shape[1]):
        state[n + q] += step * offsets[j, q]


@inner_kernel
def _stride(lams: ndarray, rows: ndarray, i: int) -> float:
    """The path is piecewise linear in lam: this many times its last move reaches the ith row."""
    if i < 2:
        return 0.0
    before, last, lam = lams[rows[i - 2]], lams[rows[i - 1]], lams[rows[i]]
    return min((last - lam) / (before - last), MAX_STRIDE) if before > last else 0.0


@inner_kernel
def _best_momentum(
    features: Features, earlier: Iterate, now: Iterate, lam: float, by_gram: bool
) -> float:
    """How many times to repeat the move from `earlier`, by a line search up to MAX_MOMENTUM.

    Weights that are now zero are made zero in `earlier` too.
    """
    descent = curvature = 0.0
    for j in range(len(now.w)):
        if (now.w[j] == 0) & (earlier.w[j] != 0):  # a weight that has reached zero takes no part
            _move(features, earlier, j, 0.0)
    for j in range(len(now.w)):
        threshold = math.copysign(lam * features.half_penalty[j], now.w[j])
        descent -= threshold * (now.w[j] - earlier.w[j])
    # With d for the move, add r'Z d to the descent. The curvature is |Z d|².
    n = len(now.state) - features.offsets.shape[1]
    for i in range(len(now.state)):
        change = earlier.state[i] - now.state[i]
        if by_gram:
            d = now.w[i] - earlier.w[i]
        elif i < n:
            d = change
        else:  # the offset's part is taken off
            d = -change
        descent += d * now.state[i]
        curvature += d * change
    return min(descent / curvature, MAX_MOMENTUM) if min(descent, curvature) > 0 else 0.0


@inner_kernel
def _extrapolate(features: Features, earlier: Iterate, now: Iterate, t: float) -> None:
    """Go on by t times the move from `earlier`, which becomes the iterate that was left.

    No weight leaves zero on the way, or passes through it.
    """
    _go_on(earlier.state, now.state, t)
    _go_on(earlier.w, now.w, t)
    for j, w in enumerate(now.w):
        if (w != 0) & (_sign(w) != _sign(earlier.w[j])):
            _move(features, now, j, 0.0)


@inner_kernel
def _go_on(earlier: ndarray, latest: ndarray, t: float) -> None:
    for i in range(len(latest)):
        earlier[i], latest[i] = latest[i], latest[i] + t * (latest[i] - earlier[i])


@inner_kernel
def _sign(a: float) -> int:
    return (a > 0) - (a < 0)


# Newton steps. While the nonzero weights keep their signs, the objective is a quadratic in them,
# and one linear solve finds its minimum. As features come and go, the Cholesky factor of their
# Gram matrix is updated, in m² steps each, and never rebuilt.


@inner_kernel
def _count_nonzero(w: ndarray) -> int:
    count = 0
    for j in range(len(w)):
        count += w[j] != 0
    return count


@inner_kernel
def _newton_cost(w: ndarray, factor: Factor) -> float:
    m, kept = _count_nonzero(w), 0
    for j in range(len(w)):
        kept += factor.holds[j] if w[j] != 0 else False
    appending, dropping = (m * m * m - kept * kept * kept) / 6, (factor.size[0] - kept) * m * m
    return UPDATE_COST * (appending + dropping) + m * m


@inner_kernel
def _newton_step(
    features: Features, now: Iterate, lam: float, factor: Factor, budget: float
) -> float:
    """Minimize over the nonzero weights, dropping any that reaches zero. Return the work done."""
    R, members, w, work = factor.R, factor.members, now.w, 0.0
    for i in range(factor.size[0] - 1, -1, -1):
        if w[members[i]] == 0 and work < budget:
            work += _drop(factor, i)
    while factor.size[0] < _count_nonzero(w) and work < budget:
        work += _append(features, factor, w)

    direction, target = factor.scratch[0], factor.scratch[1]
    for j in range(len(w)):
        target[j] = w[j]
    left = 1.0  # a part t of a step leaves 1 - t of the gradient
    while work < budget:
        m = factor.size[0]
        for i, j in enumerate(members[:m]):
            threshold = lam * features.half_penalty[j]
            direction[i] = left * (now.state[j] - (threshold if w[j] > 0 else -threshold))
        _solve_lower(R, factor.scratch[:1], m)
        t, blocking = 1.0, m  # the member that reaches zero first, if any does
        for i in range(m - 1, -1, -1):
            later = _dot(R[i, i + 1 :], direction[i + 1 :], m - i - 1)
            direction[i] = (direction[i] - later) / R[i, i]
            j = members[i]
            if _sign(target[j] + t * direction[i]) == -_sign(w[j]):
                t, blocking = max(-target[j] / direction[i], 0.0), i
        for i in range(m):
            target[members[i]] += t * direction[i]
        work += m * m
        if blocking == m:
            break
        target[members[blocking]], left = 0.0, left * (1 - t)
        work += _drop(factor, blocking)
    for j in range(len(w)):
        if target[j] != w[j]:
            _move(features, now, j, target[j])
            work += features.step_cost
    return work


@inner_kernel
def _append(features: Features, factor: Factor, w: ndarray) -> float:
    """Give R columns for up to BLOCK nonzero weights, in one pass over it. Return the work."""
    R, members, new, m = factor.R, factor.members, factor.scratch, factor.size[0]
    count = 0
    for j in range(len(w)):
        if w[j] != 0 and not factor.holds[j] and count < BLOCK:
            members[m + count], factor.holds[j] = j, True
            column = features.matrix.values[features.matrix.starts[j] :]
            for i in range(m + count + 1):
                new[count, i] = column[members[i]]
            count += 1
    _solve_lower(R, new[:count], m)
    for q in range(count):
        z, last = new[q], m + q
        for i in range(m, last):
            z[i] = (z[i] - _dot(z, new[i - m], i)) / R[i, i]
        # A column that depends on the others gets a tiny pivot. The step then runs along the
        # dependence, which leaves the residual as it is, until some weight reaches zero.
        damping = DAMPING * features.raw_norms[members[last]]
        z[last] = math.sqrt(abs(z[last] - _dot(z, z, last)) + damping)
        for i in range(last + 1):
            R[i, last] = z[i]
    factor.size[0] += count
    return m * m / 2 * (1 + UPDATE_COST * count)


@inner_kernel
def _drop(factor: Factor, gone: int) -> float:
    """Delete a column of R, and rotate its row into the later rows to keep R triangular."""
    R, members, spare, m = factor.R, factor.members, factor.scratch[2], factor.size[0] - 1
    factor.holds[members[gone]], factor.size[0] = False, m
    for j in range(gone, m):
        spare[j], members[j] = R[gone, j + 1], members[j + 1]
    for i in range(gone):
        row = R[i, gone : m + 1]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(gone, m):
        row, below, rest = R[i, i:m], R[i + 1, i + 1 : m + 1], spare[i:]
        length = math.sqrt(below[0] * below[0] + rest[0] * rest[0])
        c, s = below[0] / length, rest[0] / length
        for j in range(len(row)):
            row[j], rest[j] = c * below[j] + s * rest[j], c * rest[j] - s * below[j]
    return m * (m - gone + 1.0)


@inner_kernel
def _solve_lower(R: ndarray, Z: ndarray, m: int) -> None:
    """Overwrite each row z of Z with the solution of R'x = z, in the first m places.

    Four unknowns are found at a time, and taken from the rest of z together.
    """
    for i in range(0, m - 3, 4):
        A, B, C, D = R[i], R[i + 1], R[i + 2], R[i + 3]
        for q in range(len(Z)):
            z = Z[q]
            z[i] = a = z[i] / A[i]
            z[i + 1] = b = (z[i + 1] - a * A[i + 1]) / B[i + 1]
            z[i + 2] = c = (z[i + 2] - a * A[i + 2] - b * B[i + 2]) / C[i + 2]
            z[i + 3] = d = (z[i + 3] - a * A[i + 3] - b * B[i + 3] - c * C[i + 3]) / D[i + 3]
            for j in range(np.uint64(i + 4), np.uint64(m)):
                z[j] -= a * A[j] + b * B[j] + c * C[j] + d * D[j]
    for i in range(m - m % 4, m):
        for q in range(len(Z)):
            Z[q, i] /= R[i, i]
            for j in range(i + 1, m):
                Z[q, j] -= Z[q, i] * R[i, j]


@inner_kernel
def _dot(a: ndarray, b: ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total

"""One route to the Lasso, timed on request, in whichever environment holds its solver.

Usage: python lasso_entrant.py ROUTE. Each line of input gets one line in reply:

    load FOLDER    read the problem and warm up; replies 0
    TASK TOL       solve it, save the weights in FOLDER/w, and reply with the seconds taken

TASK is path, fit, cv (folds in turn) or cv-forked (folds on all cores). glmnet.R does the same.
"""

import multiprocessing
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

CORES, FOLDS = os.cpu_count() or 1, 10
REPEAT_FOR = 0.04  # seconds; a shorter call is repeated, and its best time counts
COLD = 0.2  # and a first call of less than this may be mostly one-off costs
NEARLY_FULL = 0.1  # a share of nonzero entries, above which a Gram matrix is quicker made dense
ROUTE = sys.argv[1]
problem: dict[str, Any] = {}


# A peer minimizes the squared error over 2n, and gives a row of weights for each of `alphas`.


def centred_gram(X: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if sparse.issparse(X) and X.nnz > NEARLY_FULL * np.prod(X.shape):
        X = X.toarray()
    means = np.asarray(X.mean(axis=0)).ravel()
    G = X.T @ X
    G = G.toarray() if sparse.issparse(G) else G
    G -= len(y) * np.outer(means, means)
    return G, X.T @ (y - y.mean()).astype(X.dtype)


def lars(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    """Exact, and straight between knots. Its tolerances are absolute, so the end is put at 1."""
    from sklearn.linear_model import lars_path_gram

    G, Xy = centred_gram(X.astype(float, copy=False), y / alphas[-1])
    options = {"method": "lasso", "alpha_min": 1, "max_iter": 10**6, "copy_Gram": False}
    knots, _, W = lars_path_gram(Xy, np.asfortranarray(G.T), n_samples=len(y), **options)
    place = np.interp(-alphas / alphas[-1], -knots, np.arange(len(knots)))
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    return alphas[-1] * (W[:, before] + (place - before) * (W[:, after] - W[:, before])).T


def scikit_learn(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from sklearn.linear_model import Lasso, lasso_path

    options: dict[str, Any] = {"tol": tol, "max_iter": 10**6}
    if ROUTE.endswith("residuals"):
        return Lasso(alphas[0], **options).fit(X, y).coef_[None]
    G, Xy = centred_gram(X, y)
    # Given those, it reads only X's shape. A sparse X would make it ignore them.
    shape, y = np.broadcast_to(G[0, 0], X.shape), (y - y.mean()).astype(G.dtype)
    options |= {"precompute": np.ascontiguousarray(G), "Xy": Xy, "check_input": False}
    return lasso_path(shape, y, alphas=alphas.astype(G.dtype), **options)[1].T


def skglm(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from skglm import Lasso

    return Lasso(alphas[0], tol=tol * alphas[0]).fit(X, y).coef_[None]


def adelie(X: Any, y: np.ndarray, alphas: np.ndarray, tol: float) -> Any:
    import adelie as ad

    threads = 1 if ROUTE.endswith("one core") else CORES
    if sparse.issparse(X):
        matrix = ad.matrix.sparse(X, n_threads=threads)
    else:
        matrix = ad.matrix.dense(np.asfortranarray(X), n_threads=threads)
    options = {"tol": tol, "early_exit": False, "progress_bar": False, "n_threads": threads}
    return ad.grpnet(matrix, ad.glm.gaussian(y.astype(X.dtype)), lmda_path=alphas, **options).betas


PEERS = {"LARS": lars, "scikit-learn": scikit_learn, "skglm": skglm, "adelie": adelie}


def fold_error(fold: int, tol: float) -> np.ndarray:
    X, y, test = problem["X"], problem["y"], problem["fold_of"] == fold
    train = X[~test]
    W = PEERS[ROUTE.split()[0]](train, y[~test], problem["path"] / (2 * len(y)), tol)
    fitted, means = X[test] @ W.T, np.asarray(train.mean(axis=0)).ravel()
    fitted = fitted.toarray() if sparse.issparse(fitted) else fitted
    return ((fitted + y[~test].mean() - W @ means - y[test, None]) ** 2).sum(axis=0)


def by_peer(task: str, tol: float) -> Any:
    """Cross-validation is our folds and penalties, and then one more fit at the best."""
    X, y, lams = problem["X"], problem["y"], problem["fit" if task == "fit" else "path"]
    folds = [(fold, tol) for fold in range(FOLDS)]
    if task == "cv":
        lams = lams[[sum(fold_error(*fold) for fold in folds).argmin()]]
    elif task == "cv-forked":
        with threadpool_limits(1), multiprocessing.get_context("fork").Pool(CORES) as pool:
            lams = lams[[sum(pool.starmap(fold_error, folds, chunksize=1)).argmin()]]
    return PEERS[ROUTE.split()[0]](X, y, lams / (2 * len(y)), tol)


def by_hwlib(task: str, tol: float) -> Any:
    """At its default tolerance, whatever `tol` says."""
    from hwlib import lasso

    X, y, lams, folds = (problem[key] for key in ("X", "y", "path", "fold_of"))
    if task == "fit":
        return lasso.fit(X, y, problem["fit"][0]).w
    if task == "path":
        return lasso.path(X, y, lams).w
    if ROUTE.endswith("estimator"):
        from hwlib.estimators import LassoCV

        return LassoCV(lams, folds).fit(X, y).coef_
    return lasso.cv(X, y, lams, folds).fit.w


solve = by_hwlib if ROUTE.startswith("hwlib") else by_peer


def load(folder: Path) -> None:
    """A corner of the problem is solved first, for the sake of imports and compilers."""
    whole = dict(np.load(folder / "problem.npz"))
    if "X" not in whole:
        whole["X"] = sparse.csc_matrix(sparse.load_npz(folder / "X.npz"))
    X, y = whole["X"][:200, :20], whole["y"][:200]
    X = X if sparse.issparse(X) else X.copy(order="K")
    lams = np.abs(X.T @ (y - y.mean())).max() * np.array([1, 0.1])
    problem.update(X=X, y=y, path=lams, fit=lams[1:], fold_of=np.arange(len(y)) % FOLDS)
    solve("cv" if ROUTE.endswith("estimator") else "fit", 1e-4)
    problem.update(whole, folder=folder)


def timed(task: str, tol: float) -> float:
    seconds: list[float] = []
    while sum(seconds) < (COLD if len(seconds) == 1 else REPEAT_FOR):
        start = time.perf_counter()
        W = solve(task, tol)
        seconds.append(time.perf_counter() - start)
    (W.toarray() if sparse.issparse(W) else W).astype(float).tofile(problem["folder"] / "w")
    return min(seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        task, argument = line.rstrip("\n").split(" ", 1)
        if task == "load":
            load(Path(argument))
        print(0 if task == "load" else timed(task, float(argument)), flush=True)

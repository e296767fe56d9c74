"""`hwlib compile`: fit tiny generated problems, so that numba stores each solver's machine code."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from joblib import cpu_count
from scipy import sparse

SHAPES = [(60, 8), (20, 90)]  # tall and wide data take different routes


def compile_solvers() -> None:
    """Each process takes solvers that share no kernel with the other's."""
    print("Compiling the solvers for this machine. This is needed only once.", flush=True)
    with ProcessPoolExecutor(min(cpu_count(), 2), multiprocessing.get_context("spawn")) as pool:
        for task in [pool.submit(_regression), pool.submit(_recommender)]:
            task.result()


def _regression() -> None:
    from hwlib import lasso, ridge

    rng = np.random.default_rng(0)
    for n, d in SHAPES:
        dense = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.2)
        y = dense[:, :4].sum(axis=1) + rng.normal(size=n)
        for X in (dense, sparse.csc_array(dense)):
            for solver in (lasso, ridge):
                solver.fit(X, y, 1.0)
                solver.path(X, y)


def _recommender() -> None:
    from hwlib import als

    plays = sparse.csr_array(np.random.default_rng(0).poisson(0.3, size=(130, 130)))
    for factors in (16, 32, 64, 128):  # each width has a kernel of its own
        als.fit(plays, factors, 1.0, 1.0, iterations=1).recommend_many()

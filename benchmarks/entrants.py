"""The Lasso's entrants, each in a process of its own that can be stopped when it is too slow."""

import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy import sparse

from benchmarks.peers import RSCRIPT, python_of

HERE = Path(__file__).parent
TO_LOAD = 300  # seconds


class Failed(RuntimeError):
    """An entrant ended without an answer."""


class Entrant:
    """One route of one solver. Its process starts when it is first needed, and again if stopped."""

    def __init__(self, route: str) -> None:
        self.route = route
        self.process: Any = None
        self.loaded: Path | None = None

    def run(self, folder: Path, task: str, tol: float, limit: float) -> float | None:
        """The seconds that the task took, or None if it was stopped at `limit`."""
        if self.process is None:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen([*self._command(), self.route], text=True, **pipes)
        if self.loaded != folder:
            if self._ask(f"load {folder}", TO_LOAD) is None:
                raise Failed(f"{self.route} did not start")
            self.loaded = folder
        return self._ask(f"{task} {tol}", limit)

    def stop(self) -> None:
        if self.process is not None:
            with self.process:  # its forked folds too would take a core from the next entrant
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                self.process.kill()
        self.process = self.loaded = None

    def _command(self) -> list[Any]:
        if self.route.startswith("glmnet"):
            return [RSCRIPT, HERE / "glmnet.R"]
        python = python_of("adelie") if self.route.startswith("adelie") else sys.executable
        return [python, HERE / "lasso_entrant.py"]

    def _ask(self, request: str, limit: float) -> float | None:
        print(request, file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], limit)[0]:
            self.stop()
            return None
        if not (reply := self.process.stdout.readline()):
            self.stop()
            raise Failed(f"{self.route} failed on: {request}")
        return float(reply)


def save(folder: Path, X: Any, **vectors: np.ndarray) -> None:
    """Write a problem twice: as it is for Python, and as raw numbers for R."""
    for name, vector in vectors.items():
        vector.astype(float).tofile(folder / name)
    if sparse.issparse(X):
        sparse.save_npz(folder / "X.npz", X, compressed=False)
        X.data.tofile(folder / "values")
        X.indices.astype(np.int32).tofile(folder / "indices")
        X.indptr.astype(np.int32).tofile(folder / "indptr")
    else:
        X.ravel("F").astype(float).tofile(folder / "values")
        vectors["X"] = X
    np.savez(folder / "problem.npz", allow_pickle=False, **vectors)

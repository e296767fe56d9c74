"""Executing one job through papermill, in a kernel of this very environment."""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.engines import NBClientEngine
from papermill.parameterize import parameterize_notebook

from hwlib.check.results import KEY
from hwtools.jobs import Job, Outcome
from hwtools.report import page

WIDGET = "application/vnd.jupyter.widget-view+json"

logging.getLogger("papermill").setLevel(logging.CRITICAL)  # a failure is told once, as its reason


THREAD_LIMITS = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Kernel(AsyncKernelManager):
    """A kernel on a share of the cores, that can be killed. `scratch` is a private folder."""

    def __init__(self, scratch: Path, threads: int, cwd: str | None) -> None:
        super().__init__()
        self.connection_file = str(scratch / "kernel.json")
        # Unlike ports, sockets in a private folder cannot collide. Their paths must be short.
        if os.name == "posix" and len(os.fsencode(scratch)) < 90:
            self.transport, self.ip = "ipc", str(scratch / "socket")
        self.log_path = scratch / "log"
        self.folder = cwd
        self.environment = _environment(threads)

    @property
    def kernel_spec(self) -> KernelSpec:
        """This interpreter, whatever the name "python3" means on this machine."""
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=argv, language="python")

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        with self.log_path.open("wb") as log:
            options |= {"env": self.environment, "cwd": self.folder, "stdout": log, "stderr": log}
            await super().start_kernel(**options)

    def client(self, **options: Any) -> Any:
        # The process itself is watched. A heartbeat would hold up each shutdown by up to a second.
        client = super().client(**options)
        client.start_channels = partial(client.start_channels, hb=False)  # type: ignore[method-assign]
        return client

    def kill(self) -> None:
        """End the kernel and the processes that it started. Any thread may call this."""
        if process := getattr(self.provisioner, "process", None):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                for member in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.Error):
                        member.kill()


def _environment(threads: int) -> dict[str, str]:
    environment = dict(os.environ)
    environment.pop("MPLBACKEND", None)  # any other backend would leave the figures out
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    for name in THREAD_LIMITS:
        asked = environment.get(name, "")
        environment[name] = (
            asked if asked.isdecimal() and 0 < int(asked) < threads else f"{threads}"
        )
    return environment


def execute(job: Job, threads: int, abandoned: Callable[[], bool]) -> Outcome:
    """Run the notebook until it ends, fails, passes its time limit or is `abandoned()`."""
    notebook = _prepare(job)
    start = time.monotonic()

    def late() -> bool:
        return time.monotonic() - start > job.timeout

    with TemporaryDirectory(prefix="hwlib-", ignore_cleanup_errors=True) as scratch:
        kernel = Kernel(Path(scratch), threads, job.cwd)
        try:
            with _killing(kernel, when=lambda: late() or abandoned()):
                _run_cells(notebook, kernel)
            status, reason = _verdict(notebook)
        except DeadKernelError:
            status, reason = "failed", f"{_place(notebook)}: the kernel died, perhaps out of memory"
        except RuntimeError:
            log = kernel.log_path.read_text(errors="replace").strip().rpartition("\n")[2]
            status, reason = "failed", f"the kernel did not start: {log}"
    if status != "ok" and late():
        status, reason = "timeout", f"{_place(notebook)}: stopped after {job.timeout:g} s"

    results: dict[str, Any] = {}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            results |= output.get("metadata", {}).get(KEY, {})
            output.get("data", {}).pop(WIDGET, None)  # its kernel is gone; its picture stays
    notebook.metadata.pop("widgets", None)
    seconds = time.monotonic() - start
    outcome = Outcome(job.name, job.title, job.parameters, status, reason, seconds, results)
    files = {
        ".ipynb": nbformat.writes(notebook) + "\n",
        ".html": page.render(notebook, job, outcome),
        ".json": json.dumps(results, indent=1) + "\n",
    }
    return replace(outcome, files=files)


def _prepare(job: Job) -> NotebookNode:
    notebook = nbformat.reads(job.notebook, as_version=4)
    notebook.metadata.papermill = {}
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    if job.parameters:
        return parameterize_notebook(
            notebook, job.parameters, kernel_name="python3", language="python"
        )
    return notebook


def _run_cells(notebook: NotebookNode, kernel: Kernel) -> None:
    """Fill in the notebook's outputs. `papermill.execute_notebook` would lose them on a crash."""

    class Given(AsyncKernelManager):  # nbclient cleans up only after a manager that it has made
        def __new__(cls, **_options: Any) -> Any:
            return kernel

    NBClientEngine.execute_notebook(
        notebook,
        "python3",
        progress_bar=False,
        start_timeout=300,
        kernel_manager_class=Given,
        iopub_timeout=60,
        record_timing=False,
        coalesce_streams=True,
    )


@contextmanager
def _killing(kernel: Kernel, when: Callable[[], bool]) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.1):
            if when():
                kernel.kill()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _verdict(notebook: NotebookNode) -> tuple[str, str]:
    for cell in notebook.cells:
        if cell.metadata.papermill["exception"]:
            errors = [f"{o.ename}: {o.evalue}" for o in cell.outputs if o.output_type == "error"]
            message = errors[-1] if errors else "an error"
            if message not in ("SystemExit: ", "SystemExit: 0"):  # papermill's way to end early
                return "failed", f"{_place(notebook)}: {message}"
    return "ok", ""


def _place(notebook: NotebookNode) -> str:
    """The last code cell that was started, by the number that Jupyter shows beside it."""
    started = [
        cell
        for cell in notebook.cells
        if cell.cell_type == "code"
        and cell.source.strip()
        and cell.metadata.papermill["start_time"]
    ]
    if not started:
        return "before the first cell"
    questions = [f" ({tag})" for tag in started[-1].metadata.tags if ":" in tag]
    return f"cell [{len(started)}]{''.join(questions)}"

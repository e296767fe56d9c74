"""Executing one job through papermill, in a worker."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.engines import NBClientEngine
from papermill.parameterize import parameterize_notebook

from hwlib.check.results import KEY
from hwtools import page
from hwtools.job import Job, Outcome
from hwtools.kernel import Kernel

WIDGET = "application/vnd.jupyter.widget-view+json"

logging.getLogger("papermill").setLevel(logging.CRITICAL)  # a failure is told once, as its reason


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

"""Small notebooks, and ways to run `hwlib` on them and watch its processes."""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
import psutil
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

HWLIB = (sys.executable, "-m", "hwtools")
# As `check.record`, but without the second that importing NumPy costs each kernel.
RECORD = """
import os, pathlib, sys, time
def record(**results):
    display({"text/plain": "recorded"}, metadata={"hwlib.results": results}, raw=True)
"""


def write_notebook(path, parameters, *code, prose="# A small notebook"):
    cells = [
        new_markdown_cell(prose),
        new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        new_code_cell(RECORD),
        *map(new_code_cell, code),
    ]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=cells), path)
    return path


def hwlib(*arguments, cwd, env=None, command=HWLIB):
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=1800,
    )


@contextmanager
def started(*command, **options):
    """A process that is ended on the way out, with all its descendants."""
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.communicate()


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))

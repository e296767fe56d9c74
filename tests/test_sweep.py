"""`hwlib sweep`, on this machine and on a Dask cluster on loopback."""

import json
import os
import signal
import sys
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE

import pytest
from bs4 import BeautifulSoup
from running import HWLIB, alive, eventually, hwlib, rows, started, write_notebook

from hwtools import commands, jobs, pool
from hwtools.jobs import Job, Outcome

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

# While a file named "hold" is in its folder, the run with n = 2 reports its process and waits.
HELD = """
if n == 2 and os.path.exists("hold"):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(600)
print(n, file=open("log", "a"), flush=True)
record(square=n * n, third=n / 3)
"""


def held_kernel(folder):
    return int(eventually(lambda: list(folder.rglob("*.pid")))[0].stem)


def test_failures_and_timeouts_are_rows_and_the_rest_go_on(tmp_path):
    code = "assert n != 1, 'one is no good'\nwhile n == 2: time.sleep(1)\nrecord(y=n * scale)"
    write_notebook(tmp_path / "a.ipynb", "n = 0\nscale = 1.0", code)
    arguments = ["sweep", "a", "-g", "n", "-1,1..3", "-p", "scale", "0.1", "--timeout", 15]
    result = hwlib(*arguments, cwd=tmp_path)
    out = tmp_path / "out/a-sweep"
    assert result.returncode == 1
    assert [list(row.values())[:-1] for row in rows(out)] == [
        ["-1", "0.1", "ok", "-0.1", ""],
        ["1", "0.1", "failed", "", "cell [4]: AssertionError: one is no good"],
        ["2", "0.1", "timeout", "", "cell [4]: stopped after 15 s"],
        ["3", "0.1", "ok", repr(3 * 0.1), ""],
    ]
    page = BeautifulSoup((out / "index.html").read_bytes(), "html.parser")
    assert [image["alt"] for image in page.select("img")] == ["y against n"]
    links = [out / link["href"] for link in page.select("td a")]
    assert len(links) == 4
    assert all('href="../index.html"' in link.read_text(encoding="utf-8") for link in links)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_sweep_leaves_no_kernel_and_resumes(name, tmp_path):
    # Busy inside one call, the kernel cannot notice for itself that it has been orphaned.
    write_notebook(
        tmp_path / "a.ipynb", "n = 0", HELD.replace("time.sleep(600)", "sum(range(10**11))")
    )
    (tmp_path / "hold").touch()
    arguments = ["sweep", "a", "-g", "n", "1,2,3", "--jobs", 1, "--out", "out"]
    with started(*HWLIB, *arguments, cwd=tmp_path, stderr=PIPE, start_new_session=True) as process:
        kernel = held_kernel(tmp_path)
        os.killpg(process.pid, getattr(signal, name))
        eventually(lambda: not alive(kernel), seconds=20)
        errors = process.communicate(timeout=120)[1]
    if name != "SIGKILL":
        assert (process.returncode, errors.strip()) == (130, b"hwlib: stopped")
        assert [row["status"] for row in rows(tmp_path / "out")] == ["ok", "missing", "missing"]
    (tmp_path / "hold").unlink()
    assert hwlib(*arguments, cwd=tmp_path).returncode == 0
    assert (tmp_path / "log").read_text().split() == ["1", "2", "3"]
    assert [row["square"] for row in rows(tmp_path / "out")] == ["1", "4", "9"]


def test_only_an_identical_run_is_reused(tmp_path, monkeypatch):
    ran = []

    def run_all(jobs, keep, *_):
        ran[:] = [job.parameters["n"] for job in jobs]
        for job in jobs:
            with open("data/log", "a") as log:  # written by the runs, and so not their input
                log.write("ran")
            status = "failed" if job.parameters["n"] < 0 else "ok"
            files = dict.fromkeys([".ipynb", ".html", ".json"], "")
            keep(Outcome(job.name, job.title, job.parameters, status, files=files))

    def runs(values="1,2", **fixed):
        commands.sweep("a", [("n", values)], list(fixed.items()), tmp_path / "out", None, 60, None)
        return ran

    monkeypatch.setattr(pool, "run_all", run_all)
    monkeypatch.chdir(tmp_path)
    parameters = "n = 0\nrate = 1.0\npath = 'data'"
    write_notebook(tmp_path / "a.ipynb", parameters, "pass")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/table.csv").write_text("1")
    assert runs() == [1, 2]
    assert runs() == []
    assert runs("3,2,-1,3") == [3, -1]
    assert runs("-1,2") == [-1]
    assert [row["n"] for row in rows(tmp_path / "out")] == ["-1", "2"]
    (tmp_path / f"out/runs/{rows(tmp_path / 'out')[1]['run']}.html").unlink()
    assert runs() == [2]
    assert runs(rate="2") == [1, 2]
    (tmp_path / "data/table.csv").write_text("22")
    assert runs() == [1, 2]
    write_notebook(tmp_path / "a.ipynb", parameters, "changed = True")
    assert runs() == [1, 2]
    monkeypatch.setattr(commands, "library_digest", lambda: "another hwlib")
    assert runs() == [1, 2]


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("sizes", "[1, 2],[3]", [[1, 2], [3]]),
        ("rate", "1e-3, 2..3", [0.001, 2.0, 3.0]),
        ("flag", "true,False", [True, False]),
        ("limit", 'null,3,fast,{"a": 1, "b": 2}', [None, 3, "fast", {"a": 1, "b": 2}]),
    ],
)
def test_grid_values(name, text, values, tmp_path):
    defaults = "sizes = [1]\nrate = 1.0\nflag = True\nlimit = None"
    (source,) = jobs.find([str(write_notebook(tmp_path / "a.ipynb", defaults))])
    assert repr(commands._values(source, name, text)) == repr(values)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and two worker processes by their folders."""
    dask = (sys.executable, "-m", "dask")
    common = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    card = tmp_path / "scheduler.json"
    with ExitStack() as stack:
        scheduler = (*dask, "scheduler", *common, "--port", 0, "--scheduler-file", card)
        stack.enter_context(started(*scheduler, cwd=tmp_path, stderr=DEVNULL))
        eventually(lambda: card.exists() and card.read_text().strip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        workers = {}
        for folder in (tmp_path / "east", tmp_path / "west"):
            folder.mkdir()
            worker = (*dask, "worker", address, *common, "--nthreads", 1, "--no-nanny")
            workers[folder] = stack.enter_context(started(*worker, cwd=folder, stderr=DEVNULL))
        yield address, workers


def test_a_cluster_gives_the_local_table_although_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster
    home = tmp_path / "home"
    notebook = write_notebook(home / "a.ipynb", "n = 0", "assert n != 4", HELD)
    arguments = ["sweep", "a", "-g", "n", "1..5", "--out"]
    assert hwlib(*arguments, "local", cwd=home).returncode == 1
    for folder in workers:
        (folder / "hold").touch()
    with started(*HWLIB, *arguments, "remote", "--scheduler", address, cwd=home) as process:
        kernel = held_kernel(tmp_path)
        notebook.unlink()  # the workers must need no file of the caller's
        for folder, worker in workers.items():
            (folder / "hold").unlink()
            if (folder / f"{kernel}.pid").exists():
                worker.kill()
        assert process.wait(timeout=300) == 1
    assert [row["status"] for row in rows(home / "remote")] == ["ok", "ok", "ok", "failed", "ok"]
    assert rows(home / "remote") == rows(home / "local")
    assert len(list((home / "remote/runs").iterdir())) == 15
    assert {path.name for folder in workers for path in folder.iterdir()} == {
        "log",
        f"{kernel}.pid",
    }
    eventually(lambda: not alive(kernel), seconds=20)


def test_a_cluster_ends_a_killed_sweeps_kernels_and_refuses_another_hwlib(
    cluster, tmp_path, monkeypatch
):
    address, workers = cluster
    notebook = write_notebook(tmp_path / "a.ipynb", "n = 0", HELD)
    for folder in workers:
        (folder / "hold").touch()
    with started(
        *HWLIB, "sweep", "a", "-g", "n", 2, "--scheduler", address, cwd=tmp_path
    ) as caller:
        kernel = held_kernel(tmp_path)
        caller.kill()
    eventually(lambda: not alive(kernel), seconds=30)

    outcomes = []
    monkeypatch.setattr(pool, "library_digest", lambda: "another hwlib")
    job = Job("a", "A", notebook.read_text(), {}, 60)
    assert not pool.run_all([job], outcomes.append, scheduler=address)
    assert "has another version of hwlib" in outcomes[0].reason

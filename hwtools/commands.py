"""The commands that execute notebooks: `run`, `sweep` and `update`."""

import hashlib
import json
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from hwtools import pool, report
from hwtools.folder import Folder, write_whole
from hwtools.jobs import Job, Outcome, Source, check_names, find, library_digest, longest_first

MAX_RUNS = 10_000
LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy", "sympy")
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def run(
    names: Sequence[str],
    texts: Sequence[tuple[str, str]],
    out: Path,
    jobs: int | None,
    timeout: float,
) -> bool:
    """Each parameter in `texts` goes to the notebooks that have it. Return whether all passed."""
    notebooks = find(names)
    check_names([name for name, _ in texts], notebooks)
    taken = {"index": "the index"}
    for source in notebooks:
        if (other := taken.setdefault(source.name.lower(), str(source.path))) != str(source.path):
            raise ValueError(f"{source.path} and {other} would both be {out / source.name}.html")

    folder = Folder(out)
    neighbours = tuple(sorted({*folder.outcomes(), *(source.name for source in notebooks)}))
    work = [
        Job(
            source.name,
            source.title,
            source.text,
            {name: source.convert(name, text) for name, text in texts if name in source.defaults},
            timeout,
            neighbours=neighbours,
        )
        for source in longest_first(notebooks)
    ]
    files = [file for job in work for file in folder.files_of(job.name)]
    folder.open([*files, "index.html"], inputs=[source.path for source in notebooks])
    try:
        return pool.run_all(work, folder.save, jobs, label=_label)
    finally:
        report.write_index(folder)
        print(f"The report is {out / 'index.html'}")


def _label(outcome: Outcome) -> str:
    return f"{outcome.name} ({score})" if (score := report.marks(outcome)) else outcome.name


def sweep(
    name: str,
    axes: Sequence[tuple[str, str]],
    texts: Sequence[tuple[str, str]],
    out: Path | None,
    jobs: int | None,
    timeout: float,
    scheduler: str | None,
) -> bool:
    """Run every combination of `axes`, with `texts` held fixed. Return whether all passed."""
    source, *others = find([name])
    if others:
        raise ValueError(f"a sweep takes one notebook, and {name} holds {len(others) + 1}")
    swept = [name for name, _ in axes]
    check_names(swept + [name for name, _ in texts], [source])
    grid = [_values(source, name, text) for name, text in axes]
    _check_size(math.prod(map(len, grid)))
    fixed = {name: source.convert(name, text) for name, text in texts}

    common = _digest([source.text, library_digest(), *map(version, LIBRARIES)])
    work = {}
    for point in product(*grid):
        parameters = dict(zip(swept, point, strict=True)) | fixed
        key = "run-" + _digest([common, parameters])
        work[key] = Job(key, source.title, source.text, parameters, timeout, root="../")

    folder = Folder(out or Path("out", f"{source.name}-sweep"), runs="runs/")
    at_start = _stamps([*(source.defaults | fixed).values(), grid])
    ended = {
        key: outcome
        for key, outcome in folder.outcomes().items()
        if outcome.status == "ok" and outcome.inputs.items() <= at_start.items()
    }
    missing = [job for key, job in work.items() if key not in ended]
    files = [file for job in missing for file in folder.files_of(job.name)]
    folder.open([*files, "index.html", "results.csv"], inputs=[source.path])
    print(f"{source.name}: {len(missing):,} to run, {len(work) - len(missing):,} already done")

    def keep(outcome: Outcome) -> None:
        # A file that has changed since the start is one that the notebook writes, such as a log.
        now = _stamps(list((source.defaults | outcome.parameters).values()))
        folder.save(replace(outcome, inputs=dict(now.items() & at_start.items())))
        ended[outcome.name] = replace(outcome, files={})

    def label(outcome: Outcome) -> str:
        return report.settings({name: outcome.parameters[name] for name in swept})

    try:
        return pool.run_all(missing, keep, jobs, scheduler, label)
    finally:
        report.write_sweep(folder, [_row(job, ended) for job in work.values()], swept)
        print(f"The table is {folder.path / 'results.csv'}, its page {folder.path / 'index.html'}")


def _row(job: Job, ended: dict[str, Outcome]) -> Outcome:
    """The job's outcome, with its parameters in this command's order."""
    outcome = ended.get(job.name) or Outcome(job.name, job.title, {}, "missing")
    return replace(outcome, parameters=job.parameters)


def _values(source: Source, name: str, text: str) -> list[Any]:
    """Split at the commas outside brackets, and count through each range such as 0..9."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += character
    items: list[str] = []
    for piece in map(str.strip, pieces):
        ends = re.fullmatch(r"(-?\d+)\.\.(-?\d+)", piece)
        if ends and (low := int(ends[1])) <= (high := int(ends[2])):
            _check_size(len(items) + high - low + 1)
            items += map(str, range(low, high + 1))
        else:
            items.append(piece)
    return [source.convert(name, item) for item in items]


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ValueError(f"the grid has {runs:,} runs or more, and the limit is {MAX_RUNS:,}")


def _stamps(value: Any) -> dict[str, str]:
    """The size and time of each file that a parameter names, or that is in a folder it names."""
    if isinstance(value, list | tuple):
        return {path: stamp for item in value for path, stamp in _stamps(item).items()}
    stamps = {}
    if isinstance(value, str) and os.path.exists(named := os.path.expanduser(value)):
        for path in Path(named).iterdir() if os.path.isdir(named) else [Path(named)]:
            with suppress(OSError):  # a run in progress may remove its own files
                if path.is_file():
                    stamps[str(path)] = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    return stamps


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def update(names: Sequence[str], jobs: int | None, timeout: float) -> bool:
    """A notebook that fails is left as it was. Each runs in its own folder, as under nbval."""
    notebooks = {str(source.path): source for source in longest_first(find(names))}

    def store(outcome: Outcome) -> None:
        if outcome.status == "ok":
            if find([outcome.name]) != [notebooks[outcome.name]]:
                raise ValueError(f"{outcome.name} was edited while it ran, so it is left as it is")
            write_whole(Path(outcome.name).resolve(), _tidy(outcome.files[".ipynb"]).encode())

    work = [
        Job(name, source.title, source.text, {}, timeout, cwd=str(source.path.parent))
        for name, source in notebooks.items()
    ]
    return pool.run_all(work, store, jobs)


def _tidy(text: str) -> str:
    notebook = json.loads(text)
    del notebook["metadata"]["papermill"]
    notebook["metadata"] |= {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook["cells"]:
        metadata = cell["metadata"]
        del metadata["papermill"]
        metadata.pop("execution", None)
        if not metadata["tags"]:
            del metadata["tags"]
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"

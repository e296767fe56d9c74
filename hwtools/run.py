"""`hwlib run`: execute notebooks, and write them with their pages, results and an index."""

from collections.abc import Sequence
from pathlib import Path

from hwtools import pool, report, sources
from hwtools.folder import Folder
from hwtools.job import Job, Outcome


def run(
    names: Sequence[str],
    texts: Sequence[tuple[str, str]],
    out: Path,
    jobs: int | None,
    timeout: float,
) -> bool:
    """Each parameter in `texts` goes to the notebooks that have it. Return whether all passed."""
    notebooks = sources.find(names)
    sources.check_names([name for name, _ in texts], notebooks)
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
        for source in sources.longest_first(notebooks)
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

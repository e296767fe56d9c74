"""The report of the shipped notebooks, made from their stored outputs with no execution."""

from dataclasses import replace

import nbformat
from shipped import NAMES, read

from hwtools.folder import Folder
from hwtools.jobs import Job, Outcome
from hwtools.report import page, write_index


def stored_report(out):
    folder = Folder(out)
    folder.open([], inputs=[])
    for name in NAMES:
        notebook = read(name)
        title = notebook.cells[0].source.splitlines()[0].removeprefix("# ")
        job = Job(name, title, "", {}, timeout=1, neighbours=tuple(NAMES))
        outcome = Outcome(name, title, {}, "ok")
        html = page.render(notebook, job, outcome)
        files = {".ipynb": nbformat.writes(notebook), ".html": html, ".json": "{}"}
        folder.save(replace(outcome, files=files))
    write_index(folder)
    return out

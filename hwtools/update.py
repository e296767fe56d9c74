"""`hwlib update`: execute notebooks in place, storing their outputs and nothing about the run."""

import json
from collections.abc import Sequence
from pathlib import Path

from hwtools import pool, sources
from hwtools.folder import write_whole
from hwtools.job import Job, Outcome

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def update(names: Sequence[str], jobs: int | None, timeout: float) -> bool:
    """A notebook that fails is left as it was. Each runs in its own folder, as under nbval."""
    notebooks = {str(source.path): source for source in sources.longest_first(sources.find(names))}

    def store(outcome: Outcome) -> None:
        if outcome.status == "ok":
            if sources.find([outcome.name]) != [notebooks[outcome.name]]:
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

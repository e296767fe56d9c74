"""The pages and the table that sum up several runs."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader

from hwtools.folder import OWN, Folder
from hwtools.jobs import Outcome

MARKS = ("right", "wrong", "unanswered")


def shown(value: Any) -> str:
    """A result, as a page shows it."""
    return f"{value:z.4g}" if isinstance(value, float) else "" if value is None else str(value)


def settings(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in parameters.items())


def marks(outcome: Outcome) -> str:
    """A practice notebook's score, such as "3 right, 1 wrong"; for any other, nothing."""
    counts = Counter(outcome.results.values())
    return ", ".join(f"{counts[mark]} {mark}" for mark in MARKS if counts[mark])


TEMPLATES = Environment(
    loader=PackageLoader("hwtools"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {"shown": shown, "settings": settings, "marks": marks}
TEMPLATES.globals["OWN"] = OWN


def write_index(folder: Folder) -> None:
    """List every notebook that has been run into the folder."""
    page = TEMPLATES.get_template("index.html").render(
        title="The workbook's results", runs=folder.outcomes().values(), folder=folder
    )
    folder.write("index.html", page)


def write_sweep(folder: Folder, runs: Sequence[Outcome], swept: Sequence[str]) -> None:
    """Write results.csv and index.html. A result that is the same in every run is not plotted."""
    from hwtools.charts import chart

    done = [run for run in runs if run.status == "ok"]
    results = list(dict.fromkeys(name for run in runs for name in run.results))
    values = {name: {run.results.get(name) for run in done} for name in results}
    constant = {name: seen.pop() for name, seen in values.items() if len(seen) == 1}
    varying = [name for name in results if name not in constant]

    folder.write("results.csv", _table(runs, results))
    page = TEMPLATES.get_template("sweep.html").render(
        title=f"A sweep of: {runs[0].title}",
        runs=runs,
        done=done,
        swept=swept,
        fixed={name: value for name, value in runs[0].parameters.items() if name not in swept},
        charts={name: png for name in varying if (png := chart(done, name, swept))},
        varying=varying,
        constant=constant,
        folder=folder,
    )
    folder.write("index.html", page)


def _table(runs: Sequence[Outcome], results: list[str]) -> str:
    own, parameters = ["status", "reason", "run"], list(runs[0].parameters)
    header = [f"{name} (parameter)" if name in own else name for name in parameters] + own[:1]
    header += [f"{name} (result)" if name in own + parameters else name for name in results]
    rows: list[list[Any]] = [header + own[1:]]
    for run in runs:
        recorded = map(run.results.get, results)
        rows.append([*run.parameters.values(), run.status, *recorded, run.reason, run.name])
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

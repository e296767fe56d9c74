"""Marking a handed-in notebook from outside its kernel, so that no cell can stop the others."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook, new_output

from hwtools.marking.questions import BEGIN, HEADER, MARK, question_of, questions, sheets, tags

Marks = dict[str, dict[str, str]]  # for each question, its "mark" and the "reason"

RELEASED_SET_UP = "from hwlib import check\nfrom hwlib.check import attempts\n\nattempts.enable()"
MISSING = {"mark": "unanswered", "reason": "Its cell is missing."}
SETTINGS = {"parameters", "injected-parameters"}
IMPORT_SECONDS = 60


def asked_in(notebook: NotebookNode) -> list[str]:
    """The questions of a practice notebook, even those whose cells are gone. Any other has none."""
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    name = notebook.metadata.get("hwlib", {}).get("practice")
    if not (name or any(HEADER.search(source) or RELEASED_SET_UP in source for source in code)):
        return []
    seen = {_answered_by(cell) or question_of(cell, "answer") for cell in notebook.cells}
    names = {name, *(questions()[question].notebook for question in seen & questions().keys())}
    return [question.id for question in questions().values() if question.notebook in names]


def sit(
    notebook: NotebookNode,
    new_kernel: Callable[[], AbstractContextManager[Any]],
    limit: float | None,
    abandoned: Callable[[], bool] = lambda: False,
) -> tuple[Marks, str]:
    """Fill in the notebook's outputs. Return its marks, and what if anything prevented marking.

    A cell that takes over `limit` seconds, or ends the kernel, is left out of a fresh start.
    """
    asked = asked_in(notebook)
    rehearsal = _bring_up_to_date(notebook, asked)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    left_out: list[NotebookNode] = []
    while True:
        with new_kernel() as kernel:
            rest = [cell for cell in cells if not any(cell is other for other in left_out)]
            culprit = _run(rest, rehearsal, kernel, limit)
        if culprit is None or culprit is rehearsal or abandoned():
            break
        left_out.append(culprit)
    notebook.cells = [cell for cell in notebook.cells if cell is not rehearsal]

    problem = _error(rehearsal) or ("marking was stopped" if abandoned() else "")
    if problem:
        return {q: {"mark": "unanswered", "reason": "It was not marked."} for q in asked}, problem
    marks = dict.fromkeys(asked, MISSING)
    attempts = [(_answered_by(cell), _mark(cell)) for cell in cells if _answered_by(cell)]
    # Of several cells for one question, the last that is filled in counts.
    return marks | dict(sorted(attempts, key=lambda pair: pair[1]["mark"] != "unanswered")), ""


def _bring_up_to_date(notebook: NotebookNode, asked: list[str]) -> NotebookNode:
    """Mend the answers' first lines, and replace version 0.1's set-up and folded checks.

    Returns a cell, added after the parameters, which gets every check ready to run.
    """
    notebook.cells = [
        cell
        for cell in notebook.cells
        if cell.source != RELEASED_SET_UP
        and not (question_of(cell, "check") and "check.marking(" in cell.source)
    ]
    for cell in notebook.cells:
        if question := _answered_by(cell):
            cell.source = f"%%answer {question}\n{HEADER.sub('', cell.source)}"
    settings = [cell for cell in notebook.cells if SETTINGS & {*tags(cell)}]
    if not settings:
        settings = [new_code_cell(metadata={"tags": ["parameters"]})]
        notebook.cells.insert(0, settings[0])
    for name in sheets().keys() & {questions()[question].notebook for question in asked}:
        if f'live.begin("{name}")' not in settings[-1].source:
            settings[-1].source = settings[-1].source.rstrip() + BEGIN.format(notebook=name)
    rehearsal = new_code_cell(f"from hwtools.marking import live\nlive.rehearse(*{asked})")
    place = next(i for i, cell in enumerate(notebook.cells) if cell is settings[-1])
    notebook.cells.insert(place + 1, rehearsal)
    return rehearsal


def _run(
    cells: list[NotebookNode], rehearsal: NotebookNode, kernel: Any, limit: float | None
) -> NotebookNode | None:
    """Run the cells, going on after errors. Return the one that cost the kernel, if any did."""

    def notice_exit(execute_reply: dict[str, Any], **_others: Any) -> None:
        payloads = execute_reply["content"].get("payload", [])
        if any(payload["source"] == "ask_exit" for payload in payloads):
            raise DeadKernelError  # now, or the next cell would get the blame

    def seconds_for(cell: NotebookNode) -> Any:
        """The learner's clock does not run while we import and compile."""
        if cell is rehearsal or limit is None:
            return None
        return max(limit, IMPORT_SECONDS) if SETTINGS & {*tags(cell)} else limit

    client = NotebookClient(
        new_notebook(),
        km=kernel,
        log=logging.Logger("hwtools", logging.CRITICAL),
        allow_errors=True,
        timeout_func=seconds_for,
        on_cell_executed=notice_exit,
        skip_cells_with_tag="",
        shutdown_kernel="immediate",
        startup_timeout=300,
        iopub_timeout=60,
        record_timing=False,
        coalesce_streams=True,
    )
    client.nb.cells = cells

    def survives(place: int) -> bool:
        try:
            client.execute_cell(cells[place], place, store_history=cells[place] is not rehearsal)
        except (CellTimeoutError, DeadKernelError) as error:
            why = "it ended Python, or crashed it"
            if isinstance(error, CellTimeoutError):
                why = f"it was stopped after {seconds_for(cells[place]):g} s"
            cells[place].outputs = [new_output("error", ename="", evalue=why, traceback=[why])]
            kernel.kill()
            return False
        return True

    with client.setup_kernel(cleanup_kc=True):
        for place, cell in enumerate(cells):
            if not survives(place):
                return cell
        # An answer may use a helper from further down, which its writer ran first.
        for place, cell in enumerate(cells):
            if _answered_by(cell) and "NameError" in _mark(cell)["reason"] and not survives(place):
                return cell
    return None


def _answered_by(cell: NotebookNode) -> str:
    """The question that a code cell's `%%answer` line names, or failing that its tag."""
    if cell.cell_type != "code":
        return ""
    named = [*HEADER.findall(cell.source), question_of(cell, "answer")]
    return next((question for question in named if question in questions()), "")


def _mark(cell: NotebookNode) -> dict[str, str]:
    for output in reversed(cell.outputs):
        if MARK in output.get("metadata", {}):
            return dict(output.metadata[MARK])
    return {"mark": "wrong", "reason": _error(cell) or "it gave no mark"}


def _error(cell: NotebookNode) -> str:
    errors = (output for output in cell.outputs if output.output_type == "error")
    return next((f"{error.ename}: {error.evalue}".removeprefix(": ") for error in errors), "")

"""The practice edition of a notebook: its questions and checks, with the answers left blank."""

import ast
import copy
from collections.abc import Iterator
from itertools import accumulate
from textwrap import indent

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

HOW_TO = """\
> **This is the practice edition.** Run the cells in order. Under each question, write your
> argument, and replace each `...` or `raise NotImplementedError` with your answer, keeping the
> names. Then run the folded cell below it, which accepts any equivalent form and says *right*,
> *wrong* or *unanswered*. Its code may give the answer away, so open it only when you are stuck.
> The [worked solution]({link}) has the derivations, the figures and further experiments."""

SET_UP = "from hwlib import check\nfrom hwlib.check import attempts\n\nattempts.enable()"

ARGUMENT = """\
**Your argument for {question}.** *Double-click to write it here.*

Then compare it with the [worked solution]({link})."""


def edition(notebook: NotebookNode, solution_link: str) -> NotebookNode:
    """Return the notebook with blanks for its answers, each followed by one cell that marks it.

    Only cells tagged `given`, `parameters`, `answer:ID` and `check:ID` carry over. A notebook
    with no questions is returned whole.
    """
    notebook = copy.deepcopy(notebook)
    if not any(_question(cell, "answer") for cell in notebook.cells):
        return notebook
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    answers = {_question(cell, "answer"): cell.source for cell in code}
    checks: dict[str, list[NotebookNode]] = {}
    for cell in code:
        cell.outputs, cell.execution_count = [], None
        checks.setdefault(_question(cell, "check"), []).append(cell)

    cells = []
    for cell in notebook.cells:
        if question := _question(cell, "answer"):
            if cell.cell_type == "code":
                cell.source = f"%%answer {question}\n{blank(cell.source)}"
            else:
                cell.source = ARGUMENT.format(question=question, link=solution_link)
        elif (question := _question(cell, "check")) and cell is checks[question][-1]:
            cell.source = _marking(question, answers[question], checks[question])
            cell.metadata.jupyter = {"source_hidden": True}
        elif not {"given", "parameters"} & set(cell.metadata.get("tags", [])):
            continue
        cells.append(cell)
    how_to = new_markdown_cell(HOW_TO.format(link=solution_link), id="how-to")
    notebook.cells = [cells[0], how_to, new_code_cell(SET_UP, id="set-up"), *cells[1:]]
    return notebook


def blank(source: str) -> str:
    """Blank an answer cell's values and function bodies. Names, keys and comments stay."""
    text = source.encode()  # ast counts columns in bytes
    starts = [0, 0, *accumulate(map(len, text.splitlines(keepends=True)))]  # by line, from 1
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.FunctionDef):
            assert ast.get_docstring(node), f"{node.name} needs a docstring, to say what it does"
            cut, end = starts[node.body[0].end_lineno + 1], starts[node.end_lineno + 1]  # type: ignore[operator]
            text = text[:cut] + b"    raise NotImplementedError\n" + text[end:]
        elif isinstance(node, ast.Assign):
            for value in reversed(list(_values(node.value))):
                cut = starts[value.lineno] + value.col_offset
                end = starts[value.end_lineno] + value.end_col_offset  # type: ignore[index, operator]
                text = text[:cut] + b"..." + text[end:]
    return text.decode().rstrip()


def _values(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.Dict):
        for value in node.values:
            yield from _values(value)
    else:
        yield node


def _marking(question: str, answer: str, checks: list[NotebookNode]) -> str:
    assignments = [node for node in ast.parse(answer).body if isinstance(node, ast.Assign)]
    names = ", ".join(ast.unparse(node.targets[0]) for node in assignments)
    ready = f'attempts.review("{question}")' + (f"\ncheck.answered({names})" if names else "")
    body = indent("\n\n".join([ready, *(cell.source for cell in checks)]), "    ")
    return f'with check.marking("{question}"):  # Run this cell to mark your answer.\n{body}'


def _question(cell: NotebookNode, role: str) -> str:
    """The ID in the cell's `role:ID` tag, or an empty text."""
    tags = (tag.partition(":") for tag in cell.metadata.get("tags", []))
    return next((question for kind, _, question in tags if kind == role), "")

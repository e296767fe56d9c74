"""The practice edition, sat by a learner who leaves blanks, makes mistakes and gets it right."""

import ast
import builtins
import json
import re
import symtable
import sys

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import sympy as sp
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from running import hwlib
from shipped import cells, every_homework, questions, read, tags
from traitlets.config import Config

from hwlib.check.results import KEY
from hwlib.linear.results import Fit
from hwtools.practice import blank, edition


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    plt.switch_backend("agg")
    yield InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    InteractiveShell.clear_instance()
    plt.close("all")


def run(shell, *sources):
    """Run cells, none of which may raise, and return the last one's displayed outputs."""
    for source in sources:
        with capture_output() as captured:
            shell.run_cell(source).raise_error()
    return captured.outputs


def mark(shell, *sources):
    verdict = run(shell, *sources)[-1]
    (word,) = verdict.metadata[KEY].values()
    return word, verdict.data["text/plain"]


def spoilt(value, choices=()):
    """Wrong versions of an answer: one part is flipped, swapped, or a fifth too large."""
    match value:
        case bool() | np.bool_():
            return [not value]
        case str():
            return [choice for choice in choices if choice != value][:2] or [f"{value}**2"]
        case dict():
            return [value | {k: bad} for k in value for bad in spoilt(value[k], choices)]
        case set():
            return [set(sorted(value)[1:]) if value else {"one too many"}]
        case list() | tuple():
            changes = [(i, bad) for i, part in enumerate(value) for bad in spoilt(part, choices)]
            return [type(value)([*value[:i], bad, *value[i + 1 :]]) for i, bad in changes[:1]]
        case Fit():
            return []
        case int() | np.integer():
            return [value + 1]
        case sp.Equality():
            return [sp.Eq(value.lhs, bad, evaluate=False) for bad in spoilt(value.rhs)]
        case sp.MatrixBase() if value.is_zero_matrix:
            return [sp.ones(*value.shape)]
        case sp.Expr() | float() if value in (0, sp.oo):
            return [sp.Integer(1)]
        case _ if callable(value) and not isinstance(value, sp.Expr):
            return [lambda *arguments, **options: spoilt(value(*arguments, **options))[0]]
    return [value * 6 / 5]


def names_in(source):
    return [
        node.name if isinstance(node, ast.FunctionDef) else node.targets[0].id
        for node in ast.parse(source).body
    ]


@every_homework
def test_blank_wrong_and_right_answers_are_marked_so(name, shell):
    solved = read(name)
    practice = edition(solved, "solution.ipynb")
    marked = []
    for cell in cells(practice):
        if not questions([cell], "check"):
            run(shell, cell.source)
            continue
        (question,) = questions([cell], "check")
        answer = cells(solved, tag=f"answer:{question}")[0].source
        blanked = cells(practice, tag=f"answer:{question}")[0].source
        header, unsolved = f"%%answer {question}\n", dict(shell.user_ns)
        assert mark(shell, cell.source)[0] == "unanswered", question

        word, text = mark(shell, header + answer, cell.source)
        assert word == "right", text
        right = {key: shell.user_ns[key] for key in names_in(answer)}
        choices = re.findall(r'"(.*?)"', " ".join(re.findall(r"#.*", answer)))
        for key, value in right.items():
            for wrong in spoilt(value, choices):
                shell.user_ns.update(right | {key: wrong})
                word, text = mark(shell, cell.source)
                assert word == "wrong", f"{question}: {key} = {wrong}"
                assert "Your answer raised" not in text  # judged, and not merely tripped over
        for part in ast.parse(blanked.removeprefix(header)).body:
            partly = f"{header}{answer}\n{ast.unparse(part)}"
            assert mark(shell, partly, cell.source)[0] == "unanswered", partly

        # The next question must work for a learner who has skipped this one.
        shell.user_ns.clear()
        shell.user_ns.update(unsolved)
        marked.append(question)
    assert marked == questions(cells(solved))


def bound_and_used(source):
    top = symtable.symtable(source, "cell", "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    used, tables = set(), [top]
    for table in tables:
        tables += table.get_children()
        used |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return bound, used - bound - {*dir(builtins), "display"}


@every_homework
def test_kept_cells_use_only_what_is_given_and_their_own_question(name):
    known = {}
    for cell in cells(read(name)):
        bound, used = bound_and_used(cell.source)
        owners = questions([cell]) + questions([cell], "check")
        for owner in owners or ["given"] * bool({"given", "parameters"} & set(tags(cell))):
            assert not used - known.get("given", set()) - known.get(owner, set()), cell.source
            known.setdefault(owner, set()).update(bound)


@every_homework
def test_the_edition_holds_no_solution_or_output(name):
    solved = read(name)
    practice = edition(solved, "solutions/it.ipynb")
    nbformat.validate(practice)
    assert solved == read(name)
    assert all(not cell.outputs and cell.execution_count is None for cell in cells(practice))
    hidden = {c.source for c in solved.cells if not tags(c) or questions([c])}
    assert not hidden & {cell.source for cell in practice.cells}
    for question in questions(cells(solved)):
        (argument,) = cells(practice, "markdown", f"answer:{question}")
        assert "(solutions/it.ipynb)" in argument.source


def test_a_notebook_with_no_questions_is_kept_whole():
    notebook = new_notebook(cells=[new_markdown_cell("# Start"), new_code_cell("1")])
    assert edition(notebook, "link") == notebook


def test_blanking_keeps_names_keys_docstrings_and_prompts():
    source = '# λ?\nt = {"θ": 1,  # 1 or 2\n "b": {"c": [3]}}\ndef f(x):\n    """Δ."""\n'
    assert blank(source + "    # a hint\n    return x  # another\nz = 2 * t  # σ") == (
        '# λ?\nt = {"θ": ...,  # 1 or 2\n "b": {"c": ...}}\ndef f(x):\n    """Δ."""\n'
        "    raise NotImplementedError\nz = ...  # σ"
    )


TWICE = 'def twice(x):\n    """Double x."""\n    return x + x\n'


@pytest.mark.parametrize(
    ("attempt", "word", "reason"),
    [
        (TWICE + "half = 0.5\nwhole = twice(half)", "right", ""),
        (TWICE + "    raise NotImplementedError\nhalf = 1 / 2\nwhole = 1", "right", ""),
        (TWICE + "half = 0.5\nwhole = 2", "wrong", "whole"),
        (TWICE + "half = ...\nwhole = twice(half)", "unanswered", ""),
        (TWICE + "half = 1 / 0\nwhole = 1", "wrong", "ZeroDivisionError"),
        (TWICE + "half = 0.5\nwhole = 1\nmisspelt", "wrong", "NameError"),
        (TWICE + "half = (0.5\nwhole = 1", "wrong", "SyntaxError"),
        (TWICE.replace("x + x", "x[0]") + "half = 0.5\nwhole = 1", "wrong", "TypeError"),
    ],
)
def test_a_slip_is_marked_and_can_be_put_right(shell, attempt, word, reason):
    answer = TWICE + "half = 0.5\nwhole = 1"
    solved = [
        new_markdown_cell("# Halves", metadata={"tags": ["given"]}),
        new_code_cell(answer, metadata={"tags": ["answer:Q"]}),
        new_code_cell("check.same('half', twice(half), 1)", metadata={"tags": ["check:Q"]}),
        new_code_cell("check.same('whole', whole, 1)", metadata={"tags": ["check:Q"]}),
    ]
    set_up, _, marking = (c.source for c in cells(edition(new_notebook(cells=solved), "link")))
    for source, expected in [(answer, "right"), (attempt, word), (answer, "right")]:
        found, text = mark(shell, set_up, f"%%answer Q\n{source}", marking)
        assert found == expected
        assert source == answer or reason in text


def test_a_teacher_marks_a_notebook_from_the_command_line(tmp_path):
    hwlib("init", "class", "--practice", cwd=tmp_path).check_returncode()
    name = "06_lasso_algorithm"
    solved = nbformat.read(tmp_path / f"class/solutions/{name}.ipynb", 4)
    handed_in = nbformat.read(tmp_path / f"class/{name}.ipynb", 4)
    answers = {q: cells(solved, tag=f"answer:{q}")[0].source for q in questions(cells(solved))}
    expected = dict.fromkeys(answers, "right")
    answers |= {"UW-6.1.2": "cost_of_predictions = 'N * d'", "UW-6.1.3": "cost_of_offset = {"}
    del answers["UW-6.1.4"]
    expected |= {"UW-6.1.2": "wrong", "UW-6.1.3": "wrong", "UW-6.1.4": "unanswered"}
    for question, answer in answers.items():
        cells(handed_in, tag=f"answer:{question}")[0].source = f"%%answer {question}\n{answer}"
    nbformat.write(handed_in, tmp_path / "ada.ipynb")

    hwlib("run", "ada.ipynb", "--out", "marks", cwd=tmp_path).check_returncode()
    assert json.loads((tmp_path / "marks/ada.json").read_text()) == expected

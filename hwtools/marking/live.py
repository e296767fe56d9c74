"""What a practice notebook calls: the `%%answer` magic, and the set-up around it."""

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from hwtools.marking.marker import Marker, Verdict
from hwtools.marking.questions import HEADER, MARK, Question, definitions, questions, sheets

SIGNS = {"right": "✓", "wrong": "✗", "unanswered": "…"}

_markers: dict[str, Marker] = {}
_verdicts: dict[str, Verdict] = {}


def begin(notebook: str) -> None:
    """From now on, mark this notebook's answers at the present values of its parameters."""
    if notebook not in sheets():
        raise UsageError(f"the installed workbook has no questions in {notebook!r}")
    sheet, variables = sheets()[notebook], _enable().user_ns
    chosen = {name: variables[name] for name in definitions(sheet.parameters) if name in variables}
    _markers[notebook] = Marker(sheet, chosen)


def rehearse(*question_ids: str) -> None:
    """Mark the workbook's own answers, so that importing and compiling cost the learner no time."""
    _enable()
    for question in map(_question, question_ids):
        verdict = _marker(question).mark(question, question.answer)
        if verdict.mark != "right":
            raise RuntimeError(f"our own answer to {question.id} fails here: {verdict.reason}")


def require_right(question_id: str) -> None:
    """Raise unless the question's cell was right when it last ran. nbgrader counts on the error."""
    verdict = _verdicts.get(question_id, Verdict("unanswered", "Its cell has not been run."))
    if verdict.mark != "right":
        raise AssertionError(f"{question_id} is {verdict.mark}. {verdict.reason}")


def _answer(line: str, source: str) -> None:
    """Run an answer, and mark it with the installed workbook's check."""
    shell, question = InteractiveShell.instance(), _question(line.partition("#")[0].strip())
    hidden = shell.user_ns_hidden  # IPython's own, such as the `exit` that ends the kernel
    own = {name: v for name, v in shell.user_ns.items() if hidden.get(name, hidden) is not v}
    _verdicts.pop(question.id, None)
    verdict = _verdicts[question.id] = _marker(question).mark(question, source, own)
    shell.user_ns.update(verdict.defined)
    text = f"{verdict.ticks}{SIGNS[verdict.mark]} {question.id} is {verdict.mark}."
    record = {"mark": verdict.mark, "reason": verdict.reason}
    display({"text/plain": f"{text}\n{verdict.reason}".strip()}, metadata={MARK: record}, raw=True)


def _enable() -> InteractiveShell:
    shell = InteractiveShell.instance()
    shell.register_magic_function(_answer, "cell", "answer")
    if _header_first not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_header_first)
    return shell


def _header_first(lines: list[str]) -> list[str]:
    """IPython wants a cell magic on the first line, with something below it."""
    headers = [line for line in lines if HEADER.match(line)][:1]
    if not headers:
        return lines
    return [headers[0].lstrip(), *(line for line in lines if line is not headers[0]), "\n"]


def _question(question_id: str) -> Question:
    if question_id not in questions():
        raise UsageError(f"there is no question {question_id!r}; restore the cell's first line")
    return questions()[question_id]


def _marker(question: Question) -> Marker:
    if question.notebook not in _markers:
        _markers[question.notebook] = Marker(sheets()[question.notebook])
    return _markers[question.notebook]

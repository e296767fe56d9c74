"""The `%%answer ID` cell of version 0.1's practice notebooks, which import this module.

It hands any error on to the folded check below it. Today's are marked by `hwtools.marking`.
"""

import ast
import traceback

from IPython.core.interactiveshell import InteractiveShell

_errors: dict[str, Exception | None] = {}


def enable() -> None:
    """Teach the running notebook the `%%answer` cell magic."""
    InteractiveShell.instance().register_magic_function(_answer, "cell", "answer")


def review(question: str) -> None:
    """Raise what the question's answer cell last raised, or NotImplementedError for a blank."""
    if error := _errors.get(question):
        raise error


def _answer(question: str, source: str) -> None:
    shell, question = InteractiveShell.instance(), question.strip()
    _errors[question] = None
    try:
        source = shell.transform_cell(source)
        name = shell.compile.cache(source)  # lets a traceback quote the cell's lines
        tree = ast.parse(source, name)
        if any(map(_is_blank, ast.walk(tree))):
            _errors[question] = NotImplementedError()
        exec(compile(ast.Interactive(tree.body), name, "single"), shell.user_ns)
    except Exception as error:
        _errors[question] = _errors[question] or error
        traceback.print_exception(error.with_traceback(error.__traceback__.tb_next))  # type: ignore[union-attr]


def _is_blank(node: ast.AST) -> bool:
    match node:
        case ast.Assign(value=value):
            return ast.unparse(value) == "..."
        case ast.Dict(values=values):
            return "..." in map(ast.unparse, values)
        case ast.FunctionDef(body=[_docstring, statement]):
            return ast.unparse(statement) == "raise NotImplementedError"
    return False

"""Running a learner's cell, and taking from it the values and functions that the blank asks for."""

import ast
import copy
import functools
import linecache
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

import sympy as sp
from IPython.core.inputtransformer2 import TransformerManager

from hwlib.check import CheckFailed, option
from hwtools.marking.questions import Question, blank, definitions, is_blank, stated_sizes

Names = dict[str, Any]


class Unanswered(Exception):
    """A blank has not been filled in."""


class Attempt:
    """A cell's `source`, to be run among `names`. `given` are those that the workbook defines."""

    def __init__(self, question: Question, source: str, names: Names, given: Names) -> None:
        self.question, self.given, self.parts = question, given, question.parts
        self.source = f"# %%answer\n{source}"  # so that lines are numbered as in the cell
        self.file = f"<answer {question.id}>"
        self.names = {name: value for name, value in names.items() if name not in self.parts}
        self.names["__name__"] = "__main__"
        comments = re.findall(r"(?m)^#.*", question.answer)
        exec(stated_sizes("\n".join(comments)), self.names)
        self.before = dict(self.names)

    def answers(self) -> Names:
        """Run the cell. Raises Unanswered, CheckFailed for a wrong form, or the cell's error."""
        code = TransformerManager().transform_cell(self.source)
        linecache.cache[self.file] = len(code), None, self.source.splitlines(True), self.file
        written = definitions(code)
        left = [name for name in self.parts if name in written and is_blank(written[name])]
        try:
            self._run(ast.parse(code).body)
        except Exception:
            if not left:
                raise
        else:  # a later line may have filled a blank in
            left = [name for name in left if _holds_blank(self.names.get(name))]
        if left or not self.parts.keys() & self.names.keys():
            raise Unanswered(f"Still to fill in: {', '.join(left or self.parts)}.")
        return {name: self._answer(name, part) for name, part in self.parts.items()}

    def defined(self) -> Names:
        """What the learner's other cells may use: all that is new, and not the workbook's name."""
        new = {
            name: value
            for name, value in self.names.items()
            if name not in self.given and self.before.get(name, self) is not value
        }
        return new | {name: self._sized(name) for name in self.parts if name in self.names}

    def explain(self, error: BaseException) -> str:
        """An error in a few lines, with the learner's own."""
        kind = type(error).__name__
        if isinstance(error, SyntaxError) and error.filename in (self.file, "<unknown>"):
            return f"{kind}: {error.msg}\n  line {error.lineno}: {(error.text or '').strip()}"
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == self.file]
        if not frames:
            if isinstance(error, AttributeError) and error.name:
                form = type(error.obj)
                if names := [x for x in self.parts if type(self.names.get(x)) is form]:
                    return f"the check cannot use a {form.__name__} for {' or '.join(names)}"
            return f"the check cannot use an answer of this form ({kind}: {error})"
        lines = dict.fromkeys(f"\n  line {frame.lineno}: {frame.line}" for frame in frames)
        return f"your code raised {kind}: {error}".removesuffix(": ") + "".join(lines)

    def _run(self, statements: list[ast.stmt]) -> None:
        mentioned = set(re.findall(r"\w+", blank(self.question.answer))) & self.given.keys()
        for statement in statements:
            earlier = {name: self.names[name] for name in mentioned & self.names.keys()}
            if statement is statements[-1] and isinstance(statement, ast.Expr):  # shown, as usual
                exec(compile(ast.Interactive([statement]), self.file, "single"), self.names)
            else:
                exec(compile(ast.Module([statement], []), self.file, "exec"), self.names)
            if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
                self.names |= earlier  # SymPy has an S and a Q of its own

    def _answer(self, name: str, part: ast.stmt) -> Any:
        if name not in self.names:
            raise CheckFailed(f"the cell must define {name}")
        value = self.names[name]
        match part:
            case ast.FunctionDef():
                if not callable(value):
                    raise CheckFailed(f"{name} must be a function")
                return _on_copies(name, self._sized(name))
            case ast.Assign(value=ast.Dict(keys=nodes, values=references)):
                keys = [ast.literal_eval(node) for node in nodes if node]
                if not (hasattr(value, "keys") and set(keys) <= set(value.keys())):
                    raise CheckFailed(f"{name} must be a dict with the keys {keys}")
                entries = {key: self._in_given_symbols(value[key]) for key in keys}
                for key, reference in zip(keys, references, strict=True):
                    if ast.unparse(reference) in ("True", "False"):  # form first, then substance
                        entries[key] = option(key, entries[key])
                return entries
            case ast.Assign(value=reference) if not isinstance(reference, ast.List | ast.Tuple):
                match value:
                    case [sp.Expr() as root]:  # as sp.solve gives it
                        value = root
        return self._in_given_symbols(value)

    def _sized(self, name: str) -> Any:
        """A function whose docstring says `n, d = X.shape` finds n and d so, at every call."""
        function, part = self.names[name], self.parts[name]
        sizes = isinstance(part, ast.FunctionDef) and stated_sizes(ast.get_docstring(part) or "")
        if not (sizes and callable(function)):
            return function
        order = [argument.arg for argument in part.args.args]  # type: ignore[attr-defined]
        code = compile(sizes, "<sizes>", "exec")

        @functools.wraps(function)
        def sized(*arguments: Any, **options: Any) -> Any:
            found: Names = {}
            with suppress(Exception):  # the learner may call it with anything
                exec(code, dict(zip(order, arguments, strict=False)) | options, found)
            outside = {size: self.names[size] for size in found if size in self.names}
            self.names |= found
            try:
                return function(*arguments, **options)
            finally:
                for size in found:
                    del self.names[size]
                self.names |= outside

        return sized

    def _in_given_symbols(self, value: Any) -> Any:
        """Read a symbol that the learner has made anew as the workbook's of that name."""
        if not isinstance(value, sp.Basic | sp.MatrixBase):
            return value
        ours = {name: s for name, s in self.given.items() if isinstance(s, sp.Symbol)}
        ours |= {symbol.name: symbol for symbol in ours.values()}
        return value.xreplace({s: ours.get(str(s), s) for s in value.free_symbols})


def _on_copies(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function may change its arguments, and what it prints still reaches the learner."""
    screen = sys.stdout

    def called(*arguments: Any, **options: Any) -> Any:
        with redirect_stdout(screen):
            result = function(*copy.deepcopy(arguments), **copy.deepcopy(options))
        if result is None:
            raise CheckFailed(f"{name} returns nothing: it needs a `return`")
        return result

    return called


def _holds_blank(value: Any) -> bool:
    """Whether a name whose last definition was blank has been left so."""
    if isinstance(value, dict):
        return any(entry is ... for entry in value.values())
    return value is ... or callable(value)

"""Results that a notebook leaves in its outputs for `hwlib run` and `hwlib sweep` to collect."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from IPython.display import display

from hwlib.check.claims import CheckFailed

KEY = "hwlib.results"


def record(**results: Any) -> None:
    """Show named numbers (or short texts) rounded, and keep them whole as JSON.

    The JSON is the output's metadata, under `KEY`. nbval compares only the rounded text.
    """
    values = {name: _plain(value) for name, value in results.items()}
    _emit("\n".join(f"{name} = {_rounded(value)}" for name, value in values.items()), values)


def answered(*answers: Any) -> None:
    """For version 0.1's practice notebooks: raise NotImplementedError on a blank, `...`."""
    for answer in answers:
        if isinstance(answer, dict):
            answered(*answer.values())
        elif answer is ...:
            raise NotImplementedError


@contextmanager
def marking(question: str) -> Iterator[None]:
    """For version 0.1's practice notebooks: show an answer's mark, and let the notebook go on."""
    try:
        yield
    except NotImplementedError:
        mark, reason = "unanswered", "Fill in the cell above, then run both cells again."
    except CheckFailed as failure:
        mark, reason = "wrong", f"✗ {failure.hint}"
    except Exception as error:
        mark, reason = "wrong", f"✗ Your answer raised {type(error).__name__}: {error}"
    else:
        mark, reason = "right", ""
    _emit(f"{question} is {mark}. {reason}".strip(), {question: mark})


def _plain(value: Any) -> str | int | float | None:
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return int(value)
    return float(value) if abs(float(value)) < float("inf") else None  # JSON has no NaN


def _rounded(value: Any) -> str:
    """Four significant digits, and no exponent on a price or a count."""
    if not isinstance(value, float):
        return str(value)
    short = f"{value:z.4g}"
    return f"{float(short):,.0f}" if 1e4 <= abs(float(short)) < 1e15 else short


def _emit(text: str, values: dict[str, Any]) -> None:
    display({"text/plain": text}, metadata={KEY: values}, raw=True)

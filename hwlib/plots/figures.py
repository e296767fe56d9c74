"""The style that every figure shares, and the parts that figures are made of."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser
from numpy.typing import ArrayLike
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#222222", "#8C8C8C"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK, GREY]

plt.style.use(
    {
        "axes.prop_cycle": plt.cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 11,
        "figure.constrained_layout.use": True,
        "figure.dpi": 100,
        "figure.titlesize": 12,
        "figure.titleweight": "bold",
        "legend.frameon": False,
    }
)

MAX_NAME = 44  # characters of a name that a figure shows
# A pair of dollar signs holds a formula if they hug it and neither is part of a price or a word.
_DOLLARS = re.compile(r"(?P<formula>(?<!\w)\$(?![\s\d])[^$]+(?<![\s\\])\$(?!\w))|\\?\$")


def plain(name: object, limit: int = MAX_NAME) -> str:
    """A name from the data, as matplotlib will show it letter for letter, on one line.

    One that is longer than `limit` loses its middle to an ellipsis, since names often differ
    only at the end.
    """
    text = " ".join(str(name).split())
    if len(text) > limit:
        tail = limit // 3
        text = f"{text[: limit - tail - 1]}…{text[len(text) - tail :]}"
    return text.replace("$", r"\$")


def _caption(text: str) -> str:
    """Keep the formulas of a title or label, such as $w_1$, and make other dollar signs text."""

    def escaped(match: re.Match[str]) -> str:
        if not match["formula"]:
            return r"\$"
        try:
            MathTextParser("path").parse(match[0])
        except ValueError:
            return match[0].replace("$", r"\$")
        return match[0]

    return _DOLLARS.sub(escaped, text)


def figure(
    title: str, panels: int = 1, size: tuple[float, float] | None = None, **settings: Any
) -> Any:
    """Start a figure whose title states its point, and return its axes (an array for several).

    `settings`, such as `xlabel` or `xscale`, go to `Axes.set` on every panel.
    """
    size = size or ((7.0, 3.8) if panels == 1 else (min(4.8 * panels, 11.0), 3.8))
    for label in settings.keys() & {"xlabel", "ylabel"}:
        settings[label] = _caption(str(settings[label]))
    canvas, axes = plt.subplots(1, panels, figsize=size, subplot_kw=settings)
    canvas.suptitle(_caption(title), wrap=True)
    return axes


def label_lines(ax: Axes, side: str = "right") -> None:
    """Write each labelled line's name at its left or right end, in place of a legend."""
    right = side == "right"
    lines = [line for line in ax.get_lines() if not str(line.get_label()).startswith("_child")]
    if not lines:
        return
    ax.figure.canvas.draw()  # settles the limits and the layout
    ends = []
    for line in lines:
        points = line.get_transform().transform(line.get_xydata())
        points = points[np.isfinite(points).all(axis=1)]
        end = points[points[:, 0].argmax() if right else points[:, 0].argmin()]
        ends.append((ax.transAxes.inverted().transform(end), line))
    ends.sort(key=lambda pair: pair[0][1])
    # Keep a line of text between neighbours: push them up, then slide the stack back inside.
    spacing = 11 * ax.figure.dpi / 72 / ax.bbox.height * np.arange(len(ends))
    heights = np.maximum.accumulate([end[1] for end, _ in ends] - spacing)
    heights = np.minimum(heights, 1 - spacing[-1]) + spacing
    for (end, line), height in zip(ends, heights, strict=True):
        ax.annotate(
            _caption(str(line.get_label())),
            (end[0], height),
            xycoords="axes fraction",
            xytext=(5 if right else -5, 0),
            textcoords="offset points",
            ha="left" if right else "right",
            va="center",
            color=line.get_color(),
            fontsize=9,
        )


def mark(ax: Axes, x: float, label: str, height: float = 1.0) -> None:
    """Mark a chosen value with a dashed vertical line, labelled `height` of the way up."""
    ax.axvline(x, color=GREY, linestyle="--", linewidth=1)
    where = ax.get_xaxis_transform()
    ax.text(x, height, f" {_caption(label)}", transform=where, va="top", fontsize=9)


def bars(ax: Axes, names: Iterable[object], values: ArrayLike) -> None:
    """Draw signed horizontal bars from the top down: blue for positive, red for negative."""
    widths = np.asarray(values, dtype=float)
    rows = -np.arange(len(widths))
    ax.barh(rows, widths, color=[BLUE if width > 0 else RED for width in widths])
    ax.set_yticks(rows, [plain(name) for name in names])
    ax.axvline(0, color=BLACK, linewidth=0.8)


def number(value: float, digits: int = 3) -> str:
    """A few significant digits for a title or label, with 1,000 where Python writes 1e+03."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:z,.12g}"


def source(*functions: Callable[..., Any]) -> None:
    """Show the code of library functions, so that the notebook reads the very lines that run."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)
    # JupyterLab would wrap the long lines of a Markdown listing, which spoils their indentation.
    unwrapped = "white-space: pre; overflow-x: auto; margin: 0; color: black; background: #f8f8f8"
    html = highlight(code, PythonLexer(), HtmlFormatter(noclasses=True, prestyles=unwrapped))
    display({"text/html": html, "text/plain": code}, raw=True)

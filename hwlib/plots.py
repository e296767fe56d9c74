"""The workbook's figures and controls. Importing this module sets the matplotlib style."""

import base64
import inspect
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown, display
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Annotation
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike

from hwlib.linear.results import CrossValidation, Path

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


def label_lines(ax: Axes, side: str = "right") -> list[Annotation]:
    """Write each labelled line's name at its left or right end, in place of a legend."""
    right = side == "right"
    lines = [line for line in ax.get_lines() if not str(line.get_label()).startswith("_child")]
    if not lines:
        return []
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
    return [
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
        for (end, line), height in zip(ends, heights, strict=True)
    ]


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


def path(
    path: Path, names: Sequence[Any] | None = None, *, title: str = "", ax: Axes | None = None
) -> Axes:
    """Plot every weight against the penalty, with the number of nonzero weights along the top.

    The eight that lead `top` at the smallest penalty are coloured and named; the rest are grey.
    """
    n_features = path.w.shape[1]
    if names is None:
        names = path.names or [f"w[{j}]" for j in range(n_features)]
    names = list(names)
    if len(names) != n_features:
        raise ValueError(f"the path has {n_features:,} features, but names has {len(names):,}")
    order = np.argsort(path.lams)
    lams, w = path.lams[order], path.w[order]
    named = path[order[0]].top(len(PALETTE), range(n_features)).index
    others = np.setdiff1d(np.flatnonzero(w.any(axis=0)), named)

    if ax is None:
        which = f"; {len(named)} of {n_features:,} are named" if len(others) else ""
        ax = figure(title or f"{path.method} weights along the path{which}", size=(7.5, 4.4))
    _penalty_axis(ax, lams)
    ax.set_ylabel("weight")
    curves = [np.column_stack([lams, w[:, j]]) for j in others]
    ax.add_collection(LineCollection(curves, colors="0.8", linewidths=0.6, zorder=1))
    ax.axhline(0, color=BLACK, linewidth=0.5)
    for j, colour in zip(named, PALETTE, strict=False):
        dot = "o" if len(lams) == 1 else ""
        ax.plot(lams, w[:, j], color=colour, marker=dot, label=plain(names[j], 30))
    ax.margins(x=0)
    _count_along_top(ax, lams, np.count_nonzero(w, axis=1))
    # The names stand between the lines and the y axis, which moves out to make room.
    pixels = max((name.get_window_extent().width for name in label_lines(ax, "left")), default=0)
    ax.spines["left"].set_position(("outward", 10 + pixels * 72 / ax.figure.dpi))
    return ax


def cv(cv: CrossValidation, *, title: str = "", ax: Axes | None = None) -> Axes:
    """Plot the held-out error, ± one standard error, with lines at `lam` and `lam_1se`."""
    if ax is None:
        title = title or f"{cv.fit.method}: the held-out error is least at λ = {number(cv.lam)}"
        ax = figure(title, size=(7.0, 4.2))
    _penalty_axis(ax, cv.lams)
    ax.set_ylabel("mean squared error ± 1 SE")
    ax.errorbar(cv.lams, cv.mse, cv.se, fmt=".", color=RED, ecolor="0.75", elinewidth=1)
    ax.axvline(cv.lam, color=BLACK, linestyle="--", linewidth=1, label="least error")
    ax.axvline(cv.lam_1se, color=BLUE, linestyle=":", label="largest λ within 1 SE of it")
    ax.legend(fontsize=9, frameon=True, edgecolor="none")
    return ax


def number(value: float) -> str:
    """Three significant digits for a title or label, with 1,000 where Python writes 1e+03."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:z,.12g}"


def _penalty_axis(ax: Axes, lams: np.ndarray) -> None:
    ax.set_xlabel("penalty λ")
    if lams.min() > 0:
        ax.set_xscale("log")
    elif lams.max() > 0:  # a log axis has no place for λ = 0
        ax.set_xscale("symlog", linthresh=lams[lams > 0].min())


def _count_along_top(ax: Axes, lams: np.ndarray, counts: np.ndarray) -> None:
    """Label the penalties that are nearest to eight even steps along the axis."""
    if counts.min() == counts.max():  # as for ridge, which keeps every weight
        return
    places = ax.xaxis.get_transform().transform(lams)
    steps = np.linspace(places.min(), places.max(), 8)
    nearest = np.unique(np.abs(places[:, None] - steps).argmin(axis=0))
    top = ax.secondary_xaxis("top")
    top.set_xticks(lams[nearest], [f"{count:,}" for count in counts[nearest]], fontsize=9)
    top.set_xlabel("nonzero weights", fontsize=9)
    top.xaxis.set_minor_locator(NullLocator())


def source(*functions: Callable[..., Any]) -> None:
    """Show the code of library functions, so that the notebook reads the very lines that run."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)
    display(Markdown(f"```python\n{code}```"))


def slider(label: str, values: ArrayLike, start: float) -> ipywidgets.SelectionSlider:
    """A slider over `values` that starts at the one nearest to `start`."""
    stops = np.asarray(values)
    return ipywidgets.SelectionSlider(
        description=label,
        options=[(f"{stop:z.4g}", stop) for stop in stops.tolist()],
        index=int(np.abs(stops - start).argmin()),
        continuous_update=False,
        style={"description_width": "initial"},
        layout={"width": "30em"},
    )


def control(draw: Callable[..., Any], *widgets: ipywidgets.ValueWidget) -> None:
    """Call `draw` with the widgets' values, now and whenever one changes.

    `draw` makes a figure, or returns a DataFrame. Its first result is also the cell's static
    output, for places with no live kernel, such as GitHub and the HTML report.
    """
    view = ipywidgets.HTML()

    def redraw(_change: Any = None) -> dict[str, str]:
        table = draw(*(widget.value for widget in widgets))
        if hasattr(table, "to_html"):
            view.value = table.to_html()
            return {"text/html": view.value}
        png = io.BytesIO()
        plt.savefig(png, format="png")
        plt.close()
        encoded = base64.b64encode(png.getvalue()).decode()
        view.value = f'<img style="max-width: 100%" src="data:image/png;base64,{encoded}">'
        return {"image/png": encoded}

    still = redraw()
    for widget in widgets:
        widget.observe(redraw, names="value")
    live = ipywidgets.VBox([*widgets, view])._repr_mimebundle_()
    display({**live, **still, "text/plain": "Run this cell to use the control."}, raw=True)

"""A recorded result, plotted against the swept parameters."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hwlib import plots
from hwtools.jobs import Outcome

MAX_LINES = 8  # the palette's colours
LINE_OF_TICKS = 36  # characters that fit side by side under a panel


def chart(runs: Sequence[Outcome], result: str, swept: Sequence[str]) -> str | None:
    """A PNG in base64, with a panel for each swept parameter; None if the result is no number.

    Each run is a dot, and each setting of the other parameters a line through the mean over seeds.
    """
    runs = [run for run in runs if isinstance(run.results.get(result), int | float)]
    if not runs:
        return None
    names = [name for name in swept if name != "seed"] or ["seed"]
    figure = Figure(figsize=(4.4 * len(names), 3.1))
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for ax, name in zip(panels, names, strict=True):
        _panel(ax, runs, result, name, [other for other in names if other != name])
    figure.suptitle(plots.plain(result))
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return base64.b64encode(png.getvalue()).decode()


def _panel(ax: Axes, runs: Sequence[Outcome], result: str, name: str, others: list[str]) -> None:
    xs = [run.parameters[name] for run in runs]
    numeric = all(type(x) in (int, float) for x in xs)
    xs = xs if numeric else list(map(str, xs))
    labels = [", ".join(f"{other} = {run.parameters[other]}" for other in others) for run in runs]
    if len(set(labels)) > MAX_LINES:
        labels = [f"mean over {', '.join(others)}"] * len(runs)

    lines: dict[str, dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    for label, x, run in zip(labels, xs, runs, strict=True):
        lines[label][x].append(run.results[result])
    for label, points in lines.items():
        stops = sorted(points) if numeric else list(points)
        (line,) = ax.plot(stops, [fmean(points[x]) for x in stops], "o-", label=plots.plain(label))
        dots = [(x, y) for x in stops for y in points[x]]
        ax.plot(*zip(*dots, strict=True), ".", color=line.get_color(), alpha=0.35)

    ax.set_xlabel(name)
    ax.grid(axis="y", color=plots.GREY, alpha=0.2)
    if all(run.results[result] % 1 == 0 for run in runs):
        ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    if numeric:
        _tick_numbers(ax, xs)
    else:
        _tick_words(ax, list(dict.fromkeys(xs)))
    if others:
        ax.legend(fontsize=8)


def _tick_numbers(ax: Axes, xs: list[float]) -> None:
    if 0 < 30 * min(xs) <= max(xs):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(lambda x, _: plots.number(x))
        ax.minorticks_off()
    elif all(x % 1 == 0 for x in xs):
        ax.locator_params(axis="x", nbins=6, integer=True, min_n_ticks=1)


def _tick_words(ax: Axes, words: list[str]) -> None:
    """Words that would overprint, such as lists, are slanted, and the figure grows to hold them."""
    labels = [plots.plain(word, 36) for word in words]
    ax.set_xticks(words, labels)
    if len(labels) * max(map(len, labels)) > LINE_OF_TICKS:
        ax.set_xticks(words, labels, rotation=40, ha="right", rotation_mode="anchor", fontsize=8)
        figure = cast(Figure, ax.figure)
        width = max(figure.get_figwidth(), len(figure.axes) * (1 + len(words) / 4))
        figure.set_size_inches(min(width, 60), 4.2)

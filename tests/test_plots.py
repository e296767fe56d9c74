"""The figures: what they draw, and that names stay text while formulas stay formulas."""

import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from matplotlib.text import Text

from hwlib import plots, ridge

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 3000)), RNG.normal(size=40)
LAMS = np.geomspace(1e5, 1, 12)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def words(ax):
    """Each text of the figure, as it is drawn, with whether it is set as a formula."""
    ax.figure.savefig(io.BytesIO())
    texts = (text.get_text() for text in ax.figure.findobj(Text))
    return {text.replace(r"\$", "$").strip(): is_math_text(text) for text in texts}


def test_importing_plots_leaves_formulas_and_log_axes_alone():
    program = """
import matplotlib.pyplot as plt
from matplotlib import scale
from hwlib import plots
ax = plt.axes(xscale="log")
assert plt.rcParams["text.parse_math"]
assert type(ax.xaxis.get_transform()) is scale.LogTransform
assert type(ax.xaxis.get_major_formatter()).__module__ == "matplotlib.ticker"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", ["$5 or $6", "$5-$6", "US$/CA$", "$$", "cost_$_per_$", "$x^$"])
def test_a_name_with_dollars_stays_text_in_every_helper(name):
    ax = plots.figure(f"Nearest to {name}", xlabel=f"x {name}", ylabel=f"y {name}")
    ax.plot([0, 1], label=f"line {name}")
    plots.label_lines(ax)
    plots.mark(ax, 0.5, f"mark {name}")
    plots.bars(ax, [f"bar {name}"], [1])
    drawn = words(ax)
    for role in ["Nearest to", "x", "y", "line", "mark", "bar"]:
        assert drawn[f"{role} {name}"] is False
    assert words(plots.path(ridge.path(X[:, :1], Y, LAMS), [name]))[name] is False


@settings(derandomize=True, deadline=None)
@given(st.text("$\\_^{} x5", max_size=12))
def test_no_name_is_a_formula(name):
    shown = plots.plain(name)
    assert not is_math_text(shown)
    assert shown.replace(r"\$", "$") == " ".join(name.split())


def test_a_formula_in_a_title_or_label_is_set_as_one():
    drawn = words(plots.figure(r"At $\lambda = 2$ it costs $5", xlabel="$w_1$"))
    assert drawn[r"At $\lambda = 2$ it costs $5"] and drawn["$w_1$"]


@pytest.mark.parametrize("d", [3, 3000])
def test_the_path_plot_draws_every_weight_and_names_the_largest(d):
    path = ridge.path(X[:, :d], Y, LAMS)
    names = [f"A question of the survey, with its answer spelled out in full {j}" for j in range(d)]
    ax = plots.path(path, names)
    lines = [line for line in ax.get_lines() if "…" in line.get_label()]
    largest = np.argsort(-np.abs(path.w[path.lams.argmin()]))[:8]
    assert [int(line.get_label().split()[-1]) for line in lines] == list(largest)
    np.testing.assert_array_equal(lines[0].get_ydata(), path.w[path.lams.argsort(), largest[0]])
    assert len(lines) + len(ax.collections[0].get_segments()) == d
    assert ax.get_xscale() == "log"

    ax.figure.canvas.draw()
    boxes = [name.get_window_extent() for name in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert min(box.x0 for box in boxes) > ax.spines["left"].get_window_extent().x1 > 0


def test_the_path_plot_refuses_too_few_names():
    with pytest.raises(ValueError, match="3 features, but names has 2"):
        plots.path(ridge.path(X[:, :3], Y, LAMS), ["a", "b"])


def test_the_cross_validation_plot_shows_the_errors_and_both_penalties():
    cv = ridge.cv(X[:, :20], X[:, :3].sum(axis=1) + Y)
    ax = plots.cv(cv)
    errors, least, within = ax.get_lines()
    np.testing.assert_array_equal(errors.get_ydata(), cv.mse)
    bars = np.array(ax.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, np.column_stack([cv.mse - cv.se, cv.mse + cv.se]))
    assert (least.get_xdata()[0], within.get_xdata()[0]) == (cv.lam, cv.lam_1se)


def test_numbers_are_written_out():
    shown = [plots.number(value) for value in (1000, 58_123, 0.012345, -0.0, 2.5e6)]
    assert shown == ["1,000", "58,100", "0.0123", "0", "2,500,000"]


def test_a_standardized_path_is_drawn_the_same_in_any_units():
    def heights(units):
        lines = plots.path(ridge.path(X[:, :3] * units, Y, LAMS, standardize=True)).get_lines()
        return [line.get_ydata() for line in lines[1:]]

    np.testing.assert_allclose(heights([1e-3, 1, 1e4]), heights(1), rtol=1e-6)


def test_outside_jupyterlab_a_control_that_lacks_a_name_is_an_error(monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    with pytest.raises(NameError), plots.needs_cells_above():
        eval("stops")


def test_the_path_plot_highlights_the_columns_that_are_asked_for():
    ax = plots.path(ridge.path(X[:, :30], Y, LAMS), highlight=range(20, 30))
    assert {name.get_text() for name in ax.texts} == {f"w[{j}]" for j in range(20, 28)}
    assert len(ax.collections[0].get_segments()) == 20


def test_a_result_of_the_other_kind_is_pointed_to_its_plot():
    with pytest.raises(TypeError, match=r"not a CrossValidation.*plots\.cv"):
        plots.path(ridge.cv(X[:, :3], Y + X[:, 0]))
    with pytest.raises(TypeError, match=r"not a Path.*plots\.path"):
        plots.cv(ridge.path(X[:, :3], Y, LAMS))

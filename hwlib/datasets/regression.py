"""Regression data: any table, and the sets that ship with the workbook."""

import os
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hwlib.datasets import columns
from hwlib.datasets.cells import MISSING, to_numbers
from hwlib.datasets.columns import Categories, Numbers, Unreadable
from hwlib.datasets.layout import missing_header
from hwlib.datasets.splits import normalize
from hwlib.datasets.tables import find_column, listed, numbers, read_table
from hwlib.datasets.text import FilePath

MAX_VALUES = 1_000_000_000  # in the X of a table, which is 8 GB
_STRAY_ADVICE = "Correct or empty such cells, or name their columns in `drop` or `categories`"
_PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Features `X` (an array, or a CSC array), their `names`, a response `y`, and their `source`.

    Generated data also has the weights that were `planted` in it and the `noise`'s standard
    deviation. `train` marks the training rows, where the file names them. A table has the
    `codings` that made its features, and `notes` on all that was coded, filled in or left out.
    """

    X: Any
    y: np.ndarray
    names: list[str]
    source: str
    planted: np.ndarray | None = None
    noise: float | None = None
    train: np.ndarray | None = None
    codings: Sequence[Numbers | Categories] = ()
    notes: Sequence[str] = ()

    def encode(self, rows: Any) -> np.ndarray:
        """New rows as columns like those of `X`: a file, a DataFrame, or one row as a dict.

        Columns go by name, and others are ignored. An unseen category sets no indicator, and warns.
        """
        if not self.codings:
            raise ValueError(f"the {self.source} did not come from a table, so has no encoding")
        if isinstance(rows, dict | pd.Series):
            rows = dict(rows)
            rows = rows if any(map(np.ndim, rows.values())) else [rows]
        frame = _frame(rows, "the new rows")
        present = [label for label in frame if isinstance(label, str)]
        lowered = {label.lower() for label in present}
        if absent := [x.name for x in self.codings if x.name.lower() not in lowered]:
            raise ValueError(
                f"no column{'s' * (len(absent) > 1)} {listed(absent)} in {frame.attrs['path']}. "
                f"The columns there are: {listed(present)}{missing_header(present)}"
            )
        X = _encode(frame, self.codings)
        unseen = {x.name: x.unseen(_column(frame, x.name)) for x in self.codings}
        if found := [f"{listed(cells, 5)} in {name!r}" for name, cells in unseen.items() if cells]:
            message = f"Categories that the table did not have set no indicator: {'; '.join(found)}"
            warnings.warn(message, UserWarning, stacklevel=2)
        return X

    def __repr__(self) -> str:
        kind = "dense" if isinstance(self.X, np.ndarray) else "sparse"
        lines = [f"{self.source}: {len(self.y):,} rows, {len(self.names):,} features, {kind}"]
        indents: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "    "}
        return "\n".join(lines + [textwrap.fill(note, 88, **indents) for note in self.notes])


def table(
    path: FilePath | pd.DataFrame,
    target: str,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    categories: Iterable[str] = (),
) -> Dataset:
    """Read a file with a header, or a DataFrame. `target` names y, and the other columns become X.

    Text becomes indicators, a missing number its column's median, and a date a number of years.
    Rows with no y are left out. So are the columns in `drop` and, unless they are in `keep`, those
    that only identify a row. Those in `categories` become indicators even if they hold numbers.
    """
    frame = _frame(path, "the DataFrame")
    path = frame.attrs["path"]
    target = find_column(frame, str(target), path)
    drop, keep, categories = (_named(frame, names) for names in (drop, keep, categories))
    if target in drop:
        raise ValueError(f"{target!r} cannot be both the target and dropped")
    inputs = frame.columns.drop(target)
    left_out = _unnamed(frame) | dict.fromkeys(drop, "as asked")
    if len(inputs) - len(left_out) > 1:  # a lone input is wanted, whatever it looks like
        leading = True
        for label in frame:
            unasked = label not in left_out and label not in [target, *keep, *categories]
            counts = unasked and columns.counts_rows(frame[label], leading)
            if counts and not _is_variable(frame, label, inputs):
                left_out[label] = "identifies rows"
            leading = leading and label in left_out

    faults, advice, n_read = [], [], len(frame)
    try:
        y = columns.response(frame[target])
        if np.isnan(y).any():
            frame, y = frame[~np.isnan(y)], y[~np.isnan(y)]
    except Unreadable as fault:
        faults.append(str(fault))
        advice.append(f"The response, {target!r}, must be numbers, or yes and no")
    if frame.empty:
        raise ValueError(f"{path}: no row has a value of {target!r}")
    codings = []
    for label in (label for label in inputs if label not in left_out):
        try:
            coding = columns.learn(frame[label], label in keep, label in categories)
        except Unreadable as fault:
            faults.append(str(fault))
            advice.append(_STRAY_ADVICE)
            continue
        if isinstance(coding, str):
            left_out[label] = coding
        else:
            codings.append(coding)
    if faults:
        raise ValueError(". ".join([f"{path}, {'; '.join(faults)}", *dict.fromkeys(advice)]))

    notes = _notes(codings, left_out)
    if len(y) < n_read:
        notes.append(f"Rows left out: {n_read - len(y):,} with no {target}")
    if not codings:
        raise ValueError(". ".join([f"{path} has no column besides {target!r}", *notes]))
    names = [name for coding in codings for name in coding.names]
    return Dataset(_encode(frame, codings), y, names, "your table", codings=codings, notes=notes)


def _frame(rows: Any, name: str) -> pd.DataFrame:
    """A file, or what pandas can make a table of, in the form that `read_table` gives."""
    if isinstance(rows, str | os.PathLike):
        return read_table(rows, header=True, missing=MISSING)
    frame = pd.DataFrame(rows)
    frame = frame.set_axis([str(label).strip() for label in frame], axis=1)
    if repeated := list(frame.columns[frame.columns.duplicated()]):
        raise ValueError(f"{name}: two columns are named {repeated[0]!r}")
    frame.attrs = {"path": name, "decimal": "."}
    return frame


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame[name if name in frame else find_column(frame, name, frame.attrs["path"])]


def _is_variable(frame: pd.DataFrame, label: str, inputs: pd.Index) -> bool:
    """Whether a column is the x of coordinates or of a polynomial, however it runs."""
    if label not in ("x", "X"):
        return False
    square = to_numbers(frame[label]) ** 2
    partner = "Y" if label == "X" else "y"
    return partner in inputs or any(np.array_equal(to_numbers(frame[x]), square) for x in inputs)


def _named(frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return [find_column(frame, str(name), frame.attrs["path"]) for name in names]


def _unnamed(frame: pd.DataFrame) -> dict[Any, str]:
    """Columns with no name: empty ones, and the row labels that R and pandas write first."""
    reasons = {}
    for position in (label for label in frame if not isinstance(label, str)):
        cells = frame[position].dropna()
        if len(cells) and (position > 0 or columns.has_fractions(cells)):
            raise ValueError(
                f"{frame.attrs['path']}: column {position + 1} has values "
                "but no name in the first line"
            )
        reasons[position] = "identifies rows" if len(cells) else ""
    return reasons


def _encode(frame: pd.DataFrame, codings: Sequence[Numbers | Categories]) -> np.ndarray:
    path, width = frame.attrs["path"], sum(len(coding.names) for coding in codings)
    if len(frame) * width > MAX_VALUES:
        raise ValueError(
            f"{path}: {len(frame):,} rows of {width:,} features are over the limit of "
            f"{MAX_VALUES:,} values. Name columns with many categories in `drop`"
        )
    features, start = np.empty((width, len(frame))), 0
    for coding in codings:
        try:
            block = coding.encode(_column(frame, coding.name))
        except Unreadable as fault:
            raise ValueError(f"{path}, {fault}") from None
        features[start : start + len(block)] = block
        start += len(block)
    return features.T


def _notes(codings: list[Numbers | Categories], left_out: dict[Any, str]) -> list[str]:
    """A line for each thing that was done, with the columns that it was done to."""
    numeric = [x for x in codings if isinstance(x, Numbers)]
    done = {
        "Indicators for categories": [str(x) for x in codings if isinstance(x, Categories)],
        "Yes and no as 1 and 0": [x.name for x in numeric if x.kind == "yes/no"],
        "Numbers without their unit": [f"{x.name} ({x.unit.strip()})" for x in numeric if x.unit],
        "Dates as years": [x.name for x in numeric if x.kind == "date"],
        "Missing values filled with the median, and marked by an indicator": [
            f"{x.name} ({x.n_missing:,})" for x in numeric if x.n_missing
        ],
        "Columns left out": [
            f"{label or 'the first'} ({reason})" for label, reason in left_out.items() if reason
        ],
    }
    return [f"{what}: {', '.join(which)}" for what, which in done.items() if which]


def prostate(path: FilePath | None = None) -> Dataset:
    """The prostate study of Stamey et al. (1989): eight measurements, and `lpsa` as y.

    `path` may be the course's file, or that of The Elements of Statistical Learning, whose
    `train` column becomes `.train`.
    """
    path = path or shipped("prostate.data")
    frame = read_table(path, header=True)
    values = numbers(frame, [find_column(frame, name, path) for name in [*_PROSTATE, "lpsa"]])
    train = None
    if "train" in frame:
        frame["train"] = frame["train"].map(lambda cell: {"T": 1, "F": 0}.get(cell, cell))
        train = numbers(frame, ["train"])[:, 0] != 0
    return Dataset(values[:, :-1], values[:, -1], list(_PROSTATE), "prostate study", train=train)


def film_reviews() -> Dataset:
    """Normalized counts of 2,500 phrases in real film reviews (Maas et al., 2011), shuffled.

    y is 1 where the author rated the film well, and 0 where badly.
    """
    return _phrase_counts("film_reviews.npz", "positive", "real film reviews")


def hotel_reviews() -> Dataset:
    """Normalized counts of 2,500 phrases in real hotel reviews (Wang et al., 2011), shuffled.

    y is the author's own rating, from 1 to 5 stars.
    """
    return _phrase_counts("hotel_reviews.npz", "stars", "real hotel reviews")


def _phrase_counts(name: str, label: str, source: str) -> Dataset:
    with np.load(shipped(name)) as stored:
        X = normalize(sparse.csr_array(stored["counts"]).T)
        return Dataset(X, stored[label].astype(float), stored["phrases"].tolist(), source)


def shipped(name: str) -> str:
    """The path of a file in the package's data folder."""
    return str(files("hwlib.data") / name)

"""Regression data: any table of numbers, and the sets that ship with the workbook."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hwlib.datasets.splits import normalize
from hwlib.datasets.tables import find_column, numbers, read_table
from hwlib.datasets.text import FilePath

_PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Features `X` (an array, or a CSC array), their `names`, a response `y`, and their `source`.

    Generated data also has the weights that were `planted` in it and the `noise`'s standard
    deviation. `train` marks the training rows, where the file names them.
    """

    X: Any
    y: np.ndarray
    names: list[str]
    source: str
    planted: np.ndarray | None = None
    noise: float | None = None
    train: np.ndarray | None = None

    def __repr__(self) -> str:
        kind = "dense" if isinstance(self.X, np.ndarray) else "sparse"
        return f"{self.source}: {len(self.y):,} rows, {len(self.names):,} features, {kind}"


def table(path: FilePath, target: str) -> Dataset:
    """Read a table of numbers with a header. `target` names y, and the other columns are X.

    A first column with no name holds row labels, as R and pandas write them, and is left out.
    """
    frame = read_table(path, header=True)
    response = find_column(frame, target, path)
    for label in frame:
        cells = frame[label].dropna()
        row_labels = label == 0 and cells.is_unique and not _has_fractions(cells)
        if not isinstance(label, str) and len(cells) and not row_labels:
            raise ValueError(f"{path}: column {label + 1} has values but no name in the first line")
    names = [label for label in frame if isinstance(label, str) and label != response]
    if not names:
        raise ValueError(f"{path} has no column besides {response!r}")
    values = numbers(frame, [*names, response])
    return Dataset(values[:, :-1], values[:, -1], names, "your table")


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


def _has_fractions(cells: pd.Series) -> bool:
    return cells.dtype.kind == "f" and bool((cells % 1).any())

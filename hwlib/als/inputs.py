"""Ratings in any accepted form, as one checked matrix with its ids."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from hwlib.linear.inputs import as_floats, sparse_floats

if TYPE_CHECKING:
    import pandas as pd

MAX_IDS = 100_000_000


class Labelled(NamedTuple):
    """A users × items matrix, and the ids of its rows and of its columns."""

    matrix: Any
    users: Any
    items: Any


def check_ratings(R: Any, name: str = "R") -> Labelled:
    """A float64 CSR copy of the positive ratings, with their ids."""
    R, ids = read_if_log(R, name), None
    if hasattr(R, "matrix"):
        R, ids = R.matrix, (R.users, R.items)
    elif hasattr(R, "columns"):
        if R.index.has_duplicates or R.columns.has_duplicates:
            raise ValueError(f"{name} names a user or an item twice")
        R, ids = as_floats(name, R), (R.index, R.columns)
    if np.ma.isMA(R):
        R = R.filled(0)  # a masked rating is a missing one
    R = R if sparse.issparse(R) else np.asarray(R)
    if R.ndim != 2 or 0 in R.shape or R.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a matrix of numbers, users by items, not {R.dtype} of shape {R.shape}"
        )
    if sum(R.shape) > MAX_IDS:
        raise ValueError(
            f"{name} has {sum(R.shape):,} rows and columns; the limit is {MAX_IDS:,}. "
            "For large ids, use datasets.Ratings.from_columns(users, items, ratings)"
        )
    users, items = ids or map(range, R.shape)
    R = sparse_floats(name, R) if sparse.issparse(R) else R
    matrix = sparse.csr_array(R, dtype=float, copy=True)
    matrix.sum_duplicates()
    least, largest = matrix.data.min(initial=1), matrix.data.max(initial=1)
    if not 0 <= least <= largest < np.inf:
        bad = np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))
        u, i = np.searchsorted(matrix.indptr, bad[0], "right") - 1, matrix.indices[bad[0]]
        raise ValueError(
            f"{name} holds {matrix.data[bad[0]]:g} for user {users[u]} and item {items[i]}. "
            "A rating must be finite and not negative; a missing one is 0"
        )
    if least == 0:
        matrix.eliminate_zeros()
    return Labelled(matrix, users, items)


def read_if_log(R: Any, name: str = "R") -> Any:
    """A DataFrame with a row for each event becomes `Ratings`. Anything else is returned as is."""
    if not hasattr(R, "columns"):
        return R
    from hwlib.datasets import rating_files

    if R.columns.name is None and rating_files.names_user_and_item(R.columns):
        return rating_files.Ratings.from_frame(R)
    for label in R.columns:
        if re.fullmatch(r"(user|customer)[\W_]?id|user", str(label).lower()):
            raise ValueError(
                f"{name} has a column {label!r}. If the others are items, use "
                f"{name}.set_index({label!r}). If it is a log, use "
                "datasets.Ratings.from_columns(users, items, ratings)"
            )
    if any(kind.kind not in "biuf" for kind in R.infer_objects().dtypes) or _may_be_log(R):
        raise ValueError(
            f"{name} looks like a log, with the columns {list(R.columns[:8])}. If so, use "
            "datasets.Ratings.from_columns(users, items, ratings). If it has a row for each user "
            f"and a column of numbers for each item, use {name}.rename_axis(columns='item')"
        )
    return R


def _may_be_log(frame: pd.DataFrame) -> bool:
    """Is it narrow, with two columns too full to be items? A pivot table names its columns."""
    if frame.columns.name is not None or frame.shape[1] > 12:
        return False
    if frame.index.nlevels > 1 or "rating" in (str(label).lower() for label in frame.columns):
        return True
    full_columns = (frame.fillna(0) != 0).mean() > 0.8
    return frame.index.inferred_type != "string" and full_columns.sum() >= 2


def positions(ids: Any, among: Any) -> np.ndarray:
    """Each id's position, or -1. One file's integer 7 may be another's text "7"."""
    import pandas as pd

    ids, among = pd.Index(ids, tupleize_cols=False), pd.Index(among)
    found = among.get_indexer(ids)
    if (missing := found < 0).any():
        found[missing] = among.get_indexer([_other_spelling(one) for one in ids[missing]])
    return found


def _other_spelling(one: Any) -> int | str:
    is_integer = isinstance(one, str) and re.fullmatch(r"0|-?[1-9][0-9]*", one)
    return int(one) if is_integer else str(one)

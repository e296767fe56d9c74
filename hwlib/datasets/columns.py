"""How each column of a table becomes features: learnt once, and the same for new rows."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hwlib.datasets.cells import CURRENCY, MISSING, is_day_first, to_dates, to_numbers
from hwlib.datasets.tables import cell_fault

MAX_CATEGORIES = 200  # indicators for one column; rarer categories get none
_SECONDS_A_YEAR = 365.2425 * 24 * 3600
_YES_NO = dict.fromkeys(["yes", "y", "true", "t"], 1) | dict.fromkeys(["no", "n", "false", "f"], 0)
_MISSING = {mark.casefold() for mark in MISSING}
_UNIT = re.compile(f"%|{CURRENCY}")
_CODE_NAME = r"(?i:(^|[\W_])([pu]?id|zip|zipcode|postcode|(zip|postal).?code))$|[a-z](Id|ID)$"
_COUNTER_NAME = (
    r"(?i)^(index|row(.?(names?|num|number|id))?|obs|number|unnamed: 0(\.\d)?|\.\.\.1)$"
    r"|(^|[\W_])(no\.?|nr\.?|#)$"
)
_LEADING_COUNTER_NAME = r"X(\.\d)?|(?i:order)"  # X is R's name for a column that had none


class Unreadable(ValueError):
    """A cell does not fit the rest of its column."""


@dataclass(frozen=True)
class Numbers:
    """One feature from numbers, from yes and no (1 and 0) or from dates (years and a fraction).

    If some were missing, `fill` stands in for them and a second feature says where.
    """

    name: str
    kind: str = "number"
    day_first: bool | None = None
    unit: str = ""  # written after every number, as in "12 kg"
    fill: float = 0.0
    n_missing: int = 0

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} missing"] if self.n_missing else [self.name]

    def encode(self, column: pd.Series) -> np.ndarray:
        values = self.read(column)
        missing = np.isnan(values)
        return np.array([np.where(missing, self.fill, values), missing][: len(self.names)])

    def unseen(self, column: pd.Series) -> list[Any]:
        """The answers that are neither yes nor no."""
        if self.kind != "yes/no":
            return []
        codes, cells = distinct(column)
        return list(cells[codes][np.isnan(self.read(column))].dropna().unique())

    def read(self, column: pd.Series) -> np.ndarray:
        """The values, with NaN for missing ones. Any other cell that has no value is an error."""
        if self.kind != "date" and _is_plain(column):
            return column.to_numpy(float)
        codes, cells = distinct(column)
        if self.kind == "date":
            elapsed = to_dates(cells.map(str), self.day_first) - pd.Timestamp("1970", tz="UTC")
            values = 1970 + elapsed.dt.total_seconds().to_numpy() / _SECONDS_A_YEAR
        else:
            if self.unit:
                cells = cells.map(lambda x: x.removesuffix(self.unit) if isinstance(x, str) else x)
            values = to_numbers(cells, column.attrs["decimal"])
        if self.kind == "yes/no":  # a third answer, in new rows, counts as missing
            return np.where(np.isnan(values), cells.map(_key).map(_YES_NO), values)[codes]
        stray = np.isnan(values) & cells.notna().to_numpy()
        if stray.any():
            stray &= cells.to_numpy() != "None"  # how Python writes a missing number
        if stray.any():
            raise Unreadable(cell_fault(column, int(stray[codes].argmax()), self.kind))
        if self.kind == "number" and cells.dtype == object:
            _check_units(self.name, cells[values != 0])
        return values[codes]


@dataclass(frozen=True)
class Categories:
    """An indicator for each of `levels`, which maps a category's key to its name."""

    name: str
    levels: dict[str, str]
    seen: frozenset[str]  # the keys of all categories, with an indicator or without
    n_missing: int

    @property
    def names(self) -> list[str]:
        return list(self.levels.values())

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, cells = distinct(column)
        places = pd.Index(self.levels).get_indexer(self._keys(cells))
        return places[codes] == np.c_[: len(self.levels)]

    def unseen(self, column: pd.Series) -> list[Any]:
        """The cells that are of no category of the table's."""
        cells = distinct(column)[1].drop_duplicates()
        return cells[~self._keys(cells).isin(self.seen)].tolist()

    def _keys(self, cells: pd.Series) -> pd.Series:
        keys = cells.map(_key)  # pandas reads the category "None" as missing
        return keys if self.n_missing else keys.replace("", "none")

    def __str__(self) -> str:
        count = len(self.seen - {""})
        cut = f"the commonest {MAX_CATEGORIES} of " if count > MAX_CATEGORIES else ""
        missing = f", and {self.n_missing:,} missing" if self.n_missing else ""
        return f"{self.name} ({cut}{count:,}{missing})"


def learn(column: pd.Series, keep: bool, as_categories: bool) -> Numbers | Categories | str:
    """How to encode a column, or the reason for leaving it out."""
    name = str(column.name)
    is_code = re.search(_CODE_NAME, name) and not keep and not has_fractions(column)
    if _is_plain(column) and not (as_categories or is_code):
        return Numbers(name, fill=float(np.median(column.to_numpy())))
    codes, cells = distinct(column)
    counts = np.bincount(codes)[cells.notna()]
    filled = cells.dropna()
    if filled.empty:
        return "empty"
    coding = None if as_categories or is_code else _as_numbers(name, filled, counts)
    if coding:
        values = coding.read(column)
        n_missing = int(np.isnan(values).sum())
        return replace(coding, fill=float(np.nanmedian(values)), n_missing=n_missing)
    n_categories = filled.drop_duplicates().map(_key).nunique()
    if not (keep or as_categories) and _names_rows(n_categories, counts.sum()):
        return "identifies rows"
    categories = _categories(name, cells, codes)
    return categories if categories.levels else "never varies"


def response(column: pd.Series) -> np.ndarray:
    """A column of numbers, or of yes and no, with NaN where it is missing."""
    kind = "yes/no" if _is_yes_no(distinct(column)[1].dropna()) else "number"
    return Numbers(str(column.name), kind).read(column)


def counts_rows(column: pd.Series, leading: bool) -> bool:
    """Whether a column is a running number. A short one, like years or doses, must say so.

    So must a sample of one. Some names say so only in a `leading` column, before any data.
    """
    cells = column.to_numpy()
    values = pd.to_numeric(cells, errors="coerce").astype(float)  # a footnote may stand below it
    values = values[np.isfinite(values)]
    if (
        len(values) <= len(cells) / 2
        or has_fractions(values)
        or len(pd.unique(values)) < len(values)
    ):
        return False
    if re.search(_COUNTER_NAME, str(column.name)):
        return True
    if leading and re.fullmatch(_LEADING_COUNTER_NAME, str(column.name)) and values.min() >= 0:
        return len(values) >= 10 and math.gcd(*map(int, np.diff(values))) == 1  # not 5, 10, 15
    unbroken = np.ptp(values) == len(values) - 1
    return bool(unbroken and len(values) >= (10 if values.min() in (0, 1) else 200))


def has_fractions(cells: pd.Series | np.ndarray) -> bool:
    """Whether these are measurements, which no numbering of rows would be."""
    values = np.asarray(cells)
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's place among the column's cells, and those cells: stripped, or NaN if missing.

    A text that repeats is listed once, so that it is interpreted once.
    """
    if column.dtype.kind in "iuf":
        return np.arange(len(column)), pd.Series(column.to_numpy(na_value=np.nan))
    codes, values = pd.factorize(column, use_na_sentinel=False)
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in values.tolist()]
    missing = values.isna() | np.array([str(x).casefold() in _MISSING for x in cells], bool)
    return codes, pd.Series(cells, dtype=object).mask(missing, np.nan)


def _is_plain(column: pd.Series) -> bool:
    """Finite numbers and nothing else, as most columns are, need no look at each cell."""
    return column.dtype.kind in "iuf" and bool(np.isfinite(column.to_numpy(float)).all())


def _as_numbers(name: str, cells: pd.Series, counts: np.ndarray) -> Numbers | None:
    """The kind of number that half or more of the cells hold, if there is one."""
    if cells.dtype.kind in "iuf":
        return Numbers(name)
    if _is_yes_no(cells):
        return Numbers(name, "yes/no")
    step = len(cells) // 1000 + 1
    texts, weights = cells[::step].map(str), counts[::step]

    def is_usual(found: pd.Series | np.ndarray) -> bool:
        return bool(np.average(found, weights=weights) >= 0.5 or found.mean() > 0.5)

    dates = to_dates(texts, day_first=True).notna() | to_dates(texts, day_first=False).notna()
    if is_usual(dates & ~texts.str.isdigit()):
        return Numbers(name, "date", is_day_first(cells.map(str)))
    amounts = np.isfinite(to_numbers(texts, ".")) | np.isfinite(to_numbers(texts, ","))
    units = texts.str.extract(r"^[-+]?[\d.,]+(\s[A-Z°]\D{0,2}|\s?[a-z°]\D{0,9})$", expand=False)
    if units.nunique() == 1 and is_usual(units.notna()) and not amounts.any():
        return Numbers(name, unit=units.dropna().iloc[0])
    # Ticket and part numbers: many are all digits, and many others are not.
    n_codes = texts[~amounts].str.match(r"[A-Z][^a-z]*\d").sum()
    are_codes = n_codes > max(20, len(texts) / 10) and _names_rows(len(cells), counts.sum())
    return Numbers(name) if is_usual(amounts) and not are_codes else None


def _is_yes_no(cells: pd.Series) -> bool:
    return all(str(cell).casefold() in _YES_NO for cell in cells)


def _check_units(name: str, cells: pd.Series) -> None:
    """12% beside 15, or $5 beside €5, would be read on different scales."""
    by_unit = {"".join(_UNIT.findall(x)): x for x in map(str, cells.dropna()) if x != "None"}
    if "%" not in by_unit:
        by_unit.pop("", None)
    if len(by_unit) > 1:
        first, second, *_ = by_unit.values()
        raise Unreadable(f"column {name!r}: {first!r} and {second!r} are in different units")


def _categories(name: str, cells: pd.Series, codes: np.ndarray) -> Categories:
    """Spellings that differ only in letter case are one category, named by the commonest."""
    found = pd.DataFrame({"cell": cells, "key": cells.map(_key), "rows": np.bincount(codes)})
    found = found.sort_values("rows", ascending=False, kind="stable")
    found = found.groupby("key").agg(cell=("cell", "first"), rows=("rows", "sum"))
    # Of two categories, one indicator says all; of one, none does.
    chosen = found[1:] if len(found) <= 2 else found.nlargest(MAX_CATEGORIES, "rows").sort_index()
    levels = {
        key: f"{name}={cell if isinstance(cell, str) else key}" if key else f"{name} missing"
        for key, cell in chosen["cell"].items()
    }
    n_missing = int(found["rows"].get("", 0))
    return Categories(name, levels, frozenset(found.index), n_missing)


def _names_rows(n_categories: int, n_rows: int) -> bool:
    """Names and addresses: all different or, among more than a few, mostly so."""
    return n_categories == n_rows > 2 or n_categories > max(20, n_rows / 2)


def _key(cell: Any) -> str:
    """One text for a category, however its cell was typed or parsed: 7, 7.0 and "007" agree."""
    if pd.isna(cell):
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split()).rstrip(".")
    return re.sub(r"^(-?)0*(\d+)(\.0+)?$", r"\1\2", text)

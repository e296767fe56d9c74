"""The one reader of delimited text, which tables, ratings, course files and reviews go through."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd

from hwlib.datasets.cells import to_numbers
from hwlib.datasets.layout import Layout, as_csv, dialect, find_layout, missing_header, split_rows
from hwlib.datasets.text import WORKBOOKS, FilePath, open_text

_SAMPLE = 2**17  # characters from which the layout is judged


def read_table(
    path: FilePath, header: bool | None = None, dtype: Any = None, missing: Sequence[str] = ("",)
) -> pd.DataFrame:
    """Read a whole table. See `read_chunks`."""
    (frame,) = read_chunks(path, header, dtype, missing=missing)
    return frame


def read_chunks(
    path: FilePath,
    header: bool | None = None,
    dtype: Any = None,
    rows: int | None = None,
    missing: Sequence[str] = ("",),
) -> Iterator[pd.DataFrame]:
    """Read a table in frames of `rows` rows, or in one.

    With `header=None` the first row is a header unless it holds a number. A column with no name is
    labelled by its position, from 0. The index counts the rows below the header, from 1. Only the
    texts in `missing` can be NaN. `dtype` is pandas': one type, or types by column label.
    """
    with open_text(path) as file:
        layout = find_layout(path, "".join([file.readline(), *file.readlines(_SAMPLE)]), header)
        spaced, last = layout.separator == " ", None
        marks = [""] if spaced else missing  # so that there NaN means a row that is too short
        for frame in _frames(path, file, layout, rows, dtype=dtype, na_values=marks):
            if frame.iloc[:, 0].hasnans:
                frame = frame.dropna(how="all")
            frame.index += 1
            if spaced and (short := frame.iloc[:, -1].isna()).any():
                raise ValueError(
                    f"{path}, row {short.idxmax()}: a value is missing, and spaces "
                    "do not show which. Write NA in its place"
                )
            frame.attrs = {"path": str(path), "decimal": layout.decimal}
            if len(frame):
                last = frame.iloc[-1].dropna()
                yield frame
    if last is None:
        raise ValueError(f"{path} has no rows of data")
    if re.fullmatch(r"(grand )?(totals?|sum):?", str(last.iloc[0]).strip().lower()):
        raise ValueError(
            f"{path}, row {last.name} looks like a row of totals. "
            "Remove it or, if it is data, move it up"
        )


def find_column(labels: Iterable[Any], name: str, path: FilePath) -> Any:
    """The label that is `name`, in any letter case, or an error that lists the columns."""
    named = [label for label in labels if isinstance(label, str)]
    found = [name] if name in named else [x for x in named if x.lower() == name.strip().lower()]
    if len(found) != 1:
        shown = listed(named)
        source = f"the first sheet of {path}" if str(path).lower().endswith(WORKBOOKS) else path
        raise ValueError(
            f"{source} has no column {name!r}. Its header names: {shown}{missing_header(named)}"
        )
    return found[0]


def listed(values: Sequence[Any], most: int = 30) -> str:
    """The first few values, for a message."""
    return ", ".join(map(repr, values[:most])) + ", …" * (len(values) > most)


def numbers(frame: pd.DataFrame, labels: Sequence[Any]) -> np.ndarray:
    """Columns of a frame from `read_table` as a float matrix, or an error naming the bad cell."""
    values = np.array([to_numbers(frame[label], frame.attrs["decimal"]) for label in labels]).T
    if np.isnan(values).any():
        i, j = divmod(int(np.isnan(values).argmax()), len(labels))
        raise ValueError(f"{frame.attrs['path']}, {cell_fault(frame[labels[j]], i)}")
    return values


def cell_fault(column: pd.Series, position: int, kind: str = "number") -> str:
    """Say where a cell is, and why it is no "number" or "date"."""
    label, cell = column.name, column.iloc[position]
    name = repr(label) if isinstance(label, str) else label + 1
    place, text = f"row {column.index[position]}, column {name}", str(cell)[:40]
    if pd.isna(cell):
        return f"{place}: the value is missing"
    if kind == "date":
        return f"{place}: {text!r} is not clearly a date (write dates like 2024-01-31)"
    advice = f" (write numbers like -1234{column.attrs['decimal']}5)"
    return f"{place}: {text!r} is not a finite number" + (advice if re.search(r"\d", text) else "")


def _frames(
    path: FilePath, file: TextIO, layout: Layout, rows: int | None, **options: Any
) -> Iterator[pd.DataFrame]:
    spare = len(layout.names)  # catches a row's extra field, which pandas may drop without a word
    try:
        reader = pd.read_csv(
            _AsCsv(file, layout),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            skiprows=layout.skip,
            decimal=layout.decimal,
            names=[*layout.names, spare],
            index_col=False,
            keep_default_na=False,
            iterator=True,
            **dialect(layout.separator),
            **options,
        )
        while True:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # we name the odd cell
                warnings.simplefilter("error", pd.errors.ParserWarning)
                frame = reader.read(rows)
            if frame.pop(spare).notna().any():
                raise pd.errors.ParserError
            yield frame
    except StopIteration:
        return
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        raise ValueError(f"{path}{_fault(file, layout)}") from None


def _fault(file: TextIO, layout: Layout) -> str:
    """Why pandas gave up, found by reading the file again. It has only these two reasons."""
    source, width = _AsCsv(file, layout), len(layout.names)
    lines = (line for block in iter(source.read, "") for line in io.StringIO(block))
    rows = filter(None, islice(split_rows(lines, layout.separator), layout.skip, None))
    with suppress(csv.Error):  # a cell too long to be one
        for number, row in enumerate(rows, 1):
            if any(row[width:]) or len(row) > width + 1:
                return (
                    f", row {number}: more fields than the {width} of the first line. "
                    "If a title stands above the table, remove it"
                )
    return ": a quotation mark is never closed"


class _AsCsv(io.TextIOBase):
    """A file from its start, a block of whole rows at a time, as `as_csv` rewrites them."""

    def __init__(self, file: TextIO, layout: Layout) -> None:
        file.seek(0)
        self.file, self.layout = file, layout

    def read(self, size: int | None = _SAMPLE) -> str:
        separator, width = self.layout.separator, len(self.layout.names)
        lines = [self.file.read(size or _SAMPLE) + self.file.readline()]
        # A quoted cell may hold line breaks, so go on to a line that surely is not inside one.
        while separator in "\t|" and (line := self.file.readline()):
            lines.append(line)
            if line.count(separator) >= width - 1 and line.count('"') % 2 == 0:
                break
        return as_csv("".join(lines), separator, width)

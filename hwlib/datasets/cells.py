"""What the text in a cell means: a number or amount, a date, or nothing."""

import re
from typing import Any

import numpy as np
import pandas as pd

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<NA>", "n.a.", "?", ".", "-", "–"]
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF"
# Anything written like a number, whichever its decimal mark: -1.5e3, $418,800, (1 200,50 €), 12%.
AMOUNT = re.compile(
    rf"(?P<before>(?:[-+−(\s]|{CURRENCY})*)(?P<digits>[.,]?\d(?:[\d.,'’]|\s(?=\d))*)"
    rf"(?P<exponent>(?:[eE][-+]?\d+)?)(?P<after>(?:[%)\s]|{CURRENCY})*)"
)
_PLAIN_OR_GROUPED = re.compile(r"(\d*|[1-9]\d{0,2}([,'’\s]\d{2,3})*[,'’\s]\d{3})(\.\d*)?")
_ACCOUNTANTS_ZERO = re.compile(rf"({CURRENCY})\s*-|-\s*({CURRENCY})")
_SWAP_MARKS = str.maketrans(",.", ".,")
_EITHER_WAY = re.compile(r"(\d\d?)([-./])(\d\d?)[-./](\d{4}|\d\d)(?!\d)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Given less than this, such as "March" or "12:30", the parser would make up the rest.
_DATE = re.compile(
    rf"(?i)^\d{{4}}[-./]\d+[-./]\d+|^\d{{8}}$|^\d{{4}}-\d\d$|^\d\d?/\d{{4}}$"
    rf"|\d\W*{_MONTH}\W*\d|{_MONTH}\W*(?:\d{{4}}|\d+\D+\d)"
)


def to_number(text: str, decimal: str = ".") -> float:
    """An amount as a spreadsheet shows it, or NaN. 12% is 0.12, and (5) is -5."""
    if not (amount := AMOUNT.fullmatch(text)):
        return 0.0 if _ACCOUNTANTS_ZERO.fullmatch(text.strip()) else np.nan
    digits = amount["digits"].translate(_SWAP_MARKS) if decimal == "," else amount["digits"]
    signs = re.sub(r"[^-+−()]", "", amount["before"] + amount["after"])
    if not _PLAIN_OR_GROUPED.fullmatch(digits) or signs not in ("", "+", "-", "−", "()"):
        return np.nan
    size = float(re.sub(r"[^\d.]", "", digits) + amount["exponent"])
    if "%" in amount["after"]:
        size /= 100
    return size if signs in ("", "+") else -size


def to_numbers(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """A column as floats, with NaN for whatever is not a finite number or amount."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    if not pd.api.types.is_numeric_dtype(column):
        cells = column.to_numpy(object)
        for i in np.flatnonzero(np.isnan(values) | (decimal == ",")):
            if isinstance(cells[i], str):
                values[i] = to_number(cells[i], decimal)
    return np.where(np.isfinite(values), values, np.nan)


def is_amount(cell: Any) -> bool:
    """Whether a cell holds a number, or text that is meant as one."""
    return bool(AMOUNT.fullmatch(str(cell)))


def is_day_first(texts: pd.Series) -> bool | None:
    """Whether 01/02/2024 is in February, or None if no date among the texts settles that."""
    found = {match.group(1, 2, 3) for match in map(_EITHER_WAY.match, texts) if match}
    day_first = any(int(a) > 12 >= int(b) or mark == "." for a, mark, b in found)
    month_first = any(int(b) > 12 >= int(a) for a, _, b in found)
    return None if day_first == month_first else day_first


def to_dates(texts: pd.Series, day_first: bool | None) -> pd.Series:
    """Texts as times in UTC, with NaT for one that is no date or whose order is unknown."""

    def year_first(text: str) -> str | None:
        if not (match := _EITHER_WAY.match(text)):
            return text if _DATE.search(text) else None
        if day_first is None:
            return None
        day, month = match.group(1, 3) if day_first else match.group(3, 1)
        year = match[4] if len(match[4]) == 4 else ("19" if match[4] > "68" else "20") + match[4]
        return f"{year}-{month:0>2}-{day:0>2}{text[match.end() :]}"

    return pd.to_datetime(texts.map(year_first), format="mixed", errors="coerce", utc=True)

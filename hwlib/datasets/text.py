"""Open a user's file as text, whatever its compression and encoding."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import chardet
import fsspec
import pandas as pd
from python_calamine import CalamineError

FilePath = str | os.PathLike[str]
_SAMPLE_BYTES = 2**21
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DAMAGE = (CalamineError, EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def open_text(path: FilePath) -> Iterator[TextIO]:
    """Open a plain, .gz, .bz2, .xz or .zip file of UTF-8, UTF-16 or Windows-1252 text.

    A workbook opens as its first sheet in CSV, so that one set of rules reads every table.
    """
    place = Path(path).expanduser().absolute()
    if not place.exists():
        raise FileNotFoundError(f"there is no file {place.name!r} in {place.parent}")
    try:
        if place.suffix.lower() in WORKBOOKS:
            sheet = pd.read_excel(
                place, header=None, dtype=object, na_filter=False, engine="calamine"
            )
            yield io.StringIO(sheet.to_csv(header=False, index=False), newline=None)
            return
        with _open_bytes(place) as raw:
            head = raw.read(_SAMPLE_BYTES)
            found = chardet.detect(head, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
            if found["encoding"] is None:
                raise ValueError(f"{path} is not text: save it as CSV in UTF-8")
            raw.seek(0)
            # A file that starts as plain ASCII may still have accents further down.
            yield io.TextIOWrapper(raw, found["encoding"].replace("ascii", "utf-8"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not all {error.encoding} text: save it as UTF-8") from None
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the system's own errors, such as a lack of permission
            raise
        raise ValueError(f"{path} is damaged or cut short: {error}") from None


def _open_bytes(path: Path) -> Any:
    if path.suffix.lower() != ".zip":
        # Unlike fsspec.open, this takes no name for an address or a pattern.
        return fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), compression="infer")
    with zipfile.ZipFile(path) as archive:  # an open member outlives its archive
        names = [
            name
            for name in archive.namelist()
            if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")
        ]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files: unpack it and name the one to read")
        return archive.open(names[0])

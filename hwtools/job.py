"""What goes to a worker and what comes back. Both are whole, so that no disk need be shared."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """One execution of a notebook. `name` is what its files are called."""

    name: str
    title: str
    notebook: str
    parameters: dict[str, Any]
    timeout: float
    cwd: str | None = None  # None: the worker's own, which on this machine is the caller's
    root: str = ""  # from its page up to the report's index
    neighbours: tuple[str, ...] = ()  # the notebooks whose pages will sit beside its own


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `status` is ok, failed, timeout or (in an unfinished sweep) missing."""

    name: str
    title: str
    parameters: dict[str, Any]
    status: str
    reason: str = ""
    seconds: float = 0.0
    results: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)  # a stamp of each data file, by path
    files: dict[str, str] = field(default_factory=dict)  # the text of each, by suffix


@cache
def library_digest() -> str:
    """A digest of this installation's code and data, the same wherever it is installed."""
    parts = {"hwlib": "**/*.py", "hwtools": "*.py", "hwlib.data": "*.*", "hwlib.notebooks": "*.py"}
    paths = [
        path for part, pattern in parts.items() for path in Path(str(files(part))).glob(pattern)
    ]
    # A set, since a wheel holds the other two inside `hwlib`, and a checkout beside it.
    contents = {path.read_bytes().replace(b"\r\n", b"\n") for path in paths}
    return hashlib.sha256(b"\0".join(sorted(contents))).hexdigest()

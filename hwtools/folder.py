"""An output folder, in which hwlib replaces only what it wrote itself."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from hwtools.jobs import Outcome

OWN = "hwlib-files"  # the list of what was written, how each run ended, and the formulas' font
SUFFIXES = (".ipynb", ".html", ".json")
FONT = "latinmodern-math.*"  # with its licence


def write_whole(path: Path, content: bytes) -> None:
    """Write all of a file or none of it, even if the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Folder:
    """`runs` is the subfolder for the executed notebooks."""

    def __init__(self, path: Path, runs: str = "") -> None:
        self.path, self.runs = path, runs
        self._ledger = path / OWN / "written.txt"
        self._written: set[str] = set()

    def files_of(self, name: str) -> list[str]:
        return [f"{self.runs}{name}{suffix}" for suffix in SUFFIXES]

    def open(self, files: Iterable[str], inputs: Iterable[Path]) -> None:
        """Refuse now, before any work is done, if one of `files` may not be written."""
        protected = {path.resolve() for path in inputs}
        for file in files:
            if (self.path / file).resolve() in protected:
                raise ValueError(f"{self.path / file} is an input. Choose another --out.")
            self._check(file)
        self._ledger.parent.mkdir(parents=True, exist_ok=True)
        self._ledger.touch()
        self._copy_font()

    def write(self, file: str, text: str) -> None:
        self._check(file)
        content = text.encode(errors="replace")
        with self._ledger.open("a", encoding="ascii") as ledger:
            ledger.write(_entry(file, content) + "\n")
        write_whole(self.path / file, content)

    def save(self, outcome: Outcome) -> None:
        """Write a run's files, and last of all the record which says that they are whole."""
        self._record(outcome.name).unlink(missing_ok=True)
        for file, suffix in zip(self.files_of(outcome.name), SUFFIXES, strict=True):
            if suffix in outcome.files:
                self.write(file, outcome.files[suffix])
            else:  # an earlier run's file must not pass for this one's
                self._check(file)
                (self.path / file).unlink(missing_ok=True)
        record = json.dumps(asdict(replace(outcome, files={})))
        write_whole(self._record(outcome.name), record.encode())

    def outcomes(self) -> dict[str, Outcome]:
        """Every run that ended here, by name, but for those whose files were since deleted."""
        records = sorted(self._record("any").parent.glob("*.json"))
        ended = [Outcome(**json.loads(record.read_bytes())) for record in records]
        return {run.name: run for run in ended if run.status != "ok" or self.has_files(run.name)}

    def has_files(self, name: str) -> bool:
        return all((self.path / file).exists() for file in self.files_of(name))

    def _record(self, name: str) -> Path:
        return self.path / OWN / "outcomes" / self.runs / f"{name}.json"

    def _check(self, file: str) -> None:
        target = self.path / file
        if not target.exists():
            return
        entry = _entry(file, target.read_bytes())
        if entry not in self._written and self._ledger.exists():
            self._written = set(self._ledger.read_text(encoding="ascii").split())
        if entry not in self._written:
            raise ValueError(
                f"{target} was not written by hwlib, or has been changed since. "
                "Move or delete it, or choose another --out."
            )

    def _copy_font(self) -> None:
        for original in Path(__file__).with_name("templates").glob(FONT):
            if not (copy := self.path / OWN / original.name).exists():
                write_whole(copy, original.read_bytes())


def _entry(file: str, content: bytes) -> str:
    return hashlib.sha256(os.fsencode(file) + content).hexdigest()[:32]

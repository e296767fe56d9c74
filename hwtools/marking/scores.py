"""Each learner's marks, gathered from the runs in an output folder, for the report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from hwtools.jobs import Outcome
from hwtools.marking.questions import Sheet, questions, sheets

WORDS = ("right", "wrong", "unanswered")


@dataclass(frozen=True)
class Learner:
    """Those who hand in a folder go by its name, and those who share one by their file's."""

    name: str
    runs: list[Outcome]

    @property
    def marks(self) -> dict[str, str]:
        return {q: mark["mark"] for run in self.runs for q, mark in run.marks.items()}

    @property
    def total(self) -> str:
        return f"{[*self.marks.values()].count('right')} of {len(questions())}"

    @property
    def sheets(self) -> Iterable[Sheet]:
        return sheets().values()


def score(run: Outcome) -> str:
    """A practice notebook's score, such as "3 right, 1 wrong"; for any other, nothing."""
    counts = Counter(mark["mark"] for mark in run.marks.values())
    return ", ".join(f"{counts[word]} {word}" for word in WORDS if counts[word])


def learners(runs: Iterable[Outcome]) -> list[Learner]:
    folders: dict[str, list[Outcome]] = {}
    for run in runs:
        if run.marks:
            folders.setdefault(str(PurePath(run.source or run.name).parent), []).append(run)
    found = []
    for folder, inside in sorted(folders.items()):
        asked = [question for run in inside for question in run.marks]
        if len(inside) > 1 and len(asked) == len(set(asked)):
            found.append(Learner("This folder" if folder == "." else folder, inside))
        else:
            found += [Learner(run.source or run.name, [run]) for run in inside]
    return found

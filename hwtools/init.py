"""`hwlib init`: copy the shipped notebooks to a folder to work in."""

from pathlib import Path

from hwtools.folder import write_whole
from hwtools.jobs import SHIPPED


def init(folder: Path, practice: bool) -> None:
    """With `practice` the answers are left out, and the solved notebooks go in solutions/."""
    files = {}
    for path in sorted(SHIPPED.glob("*.ipynb")):
        if practice:
            files[folder / path.name] = _without_answers(path)
        files[folder / ("solutions" if practice else "") / path.name] = path.read_bytes()
    new = [path for path in files if not path.exists()]
    for path in new:
        write_whole(path, files[path])
    kept = f", and left the {len(files) - len(new)} already there" if len(new) < len(files) else ""
    print(f"Wrote {len(new)} notebooks to {folder}{kept}.")
    print("Open 00_start.ipynb there with `jupyter lab`.")


def _without_answers(path: Path) -> bytes:
    import nbformat

    from hwtools.practice import edition

    blank = edition(nbformat.read(path, as_version=4), f"solutions/{path.name}")
    return f"{nbformat.writes(blank)}\n".encode()

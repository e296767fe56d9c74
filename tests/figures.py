"""A pytest plugin that makes nbval compare figures: `pytest -p tests.figures --nbval ...`.

nbval executes each cell and compares its text. This compares the pictures of that same execution
with the stored ones, in every cell but those tagged `timings`.
"""

import base64
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import pytest
from matplotlib.testing.compare import compare_images
from matplotlib.testing.exceptions import ImageComparisonFailure
from nbval.plugin import IPyNbCell

# The root mean square difference of the pixels, from 0 to 255. Rounding on another processor
# shades a few pixels. One curve moved by a pixel scores several times this.
TOLERANCE = 1.0
# In a cell tagged `float32`, such as a score of ALS, rounding can change the third digit.
FLOAT32_TOLERANCE = 6.0


def pictures(outputs):
    data = (output.get("data", {}) for output in outputs)
    return [base64.b64decode(kinds["image/png"]) for kinds in data if "image/png" in kinds]


def difference(stored, drawn, tolerance):
    """How two PNGs differ, with where to see them; None if they agree."""
    folder = Path(mkdtemp(prefix="figure-"))
    (folder / "stored.png").write_bytes(stored)
    (folder / "drawn.png").write_bytes(drawn)
    try:
        complaint = compare_images(folder / "stored.png", folder / "drawn.png", tolerance)
    except ImageComparisonFailure as error:  # another size
        return f"{error}. Both are in {folder}."
    if complaint is None:
        rmtree(folder)
    return complaint


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if isinstance(item, IPyNbCell) and "timings" not in item.cell.metadata.get("tags", []):
        stored, drawn = pictures(item.cell.outputs), pictures(item.test_outputs)
        if len(stored) != len(drawn):
            item.raise_cell_error(f"Figures differ: {len(stored)} stored, {len(drawn)} drawn")
        tolerance = (
            FLOAT32_TOLERANCE if "float32" in item.cell.metadata.get("tags", []) else TOLERANCE
        )
        for pair in zip(stored, drawn, strict=True):
            if complaint := difference(*pair, tolerance):
                item.raise_cell_error("A figure differs from the stored one", complaint)
    return result

"""nbgrader's step of executing a submission, done as `hwlib run` does it. Needs the extra.

nbgrader's own gives up on a submission whose kernel dies, and believes whatever a test cell says.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_output
from nbgrader import preprocessors
from nbgrader.converters import Autograde

from hwtools.launch import Kernel
from hwtools.marking import sitting

TEST = re.compile(r'live\.require_right\("(.+)"\)')


class Execute(preprocessors.Execute):
    """Runs the cells, then gives each question's test cell the output that its mark calls for."""

    def preprocess(self, nb: NotebookNode, resources: Any = None, km: Any = None) -> Any:
        code = [cell for cell in nb.cells if cell.cell_type == "code"]
        tests = [(cell, found[1]) for cell in code if (found := TEST.search(cell.source))]
        if not tests:
            return super().preprocess(nb, resources, km)

        @contextmanager
        def new_kernel() -> Iterator[Kernel]:
            with TemporaryDirectory(prefix="hwlib-", ignore_cleanup_errors=True) as scratch:
                yield Kernel(Path(scratch), 1, resources["metadata"]["path"] or None)

        marks, problem = sitting.sit(nb, new_kernel, self.timeout)
        if problem:
            raise RuntimeError(problem)
        for cell, question in tests:
            verdict = marks.get(question, sitting.MISSING)
            text = f"{question} is {verdict['mark']}. {verdict['reason']}"
            error = new_output("error", ename="AssertionError", evalue=text, traceback=[text])
            cell.outputs = [] if verdict["mark"] == "right" else [error]
        return nb, resources


PREPROCESSORS = [
    Execute if step is preprocessors.Execute else step
    for step in Autograde.autograde_preprocessors.default()
]

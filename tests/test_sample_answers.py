"""The model-made answers in tests/answers/, which were written without sight of the checks."""

import re
from collections import Counter
from pathlib import Path

import pytest
from marking import mark

from hwtools.marking.questions import questions

SAMPLES = [
    pytest.param(question, expected, source, id=f"{question} {expected}: {about}")
    for file in sorted(Path(__file__).with_name("answers").glob("*.txt"))
    for question, expected, about, source in re.findall(
        r"(?ms)^### (\S+) (right|wrong): ([^\n]*)\n(.*?)(?=^### |\Z)", file.read_text("utf-8")
    )
]


def test_each_question_has_three_right_and_three_wrong_samples():
    counts = Counter(sample.values[:2] for sample in SAMPLES)
    assert (
        min(counts[question, word] for question in questions() for word in ("right", "wrong")) >= 3
    )


@pytest.mark.parametrize(("question", "expected", "source"), SAMPLES)
def test_a_sample_gets_its_mark(question, expected, source):
    verdict = mark(question, source)
    assert verdict.mark == expected, verdict.reason


def test_scales_from_the_held_out_rows_are_named_as_the_mistake():
    [leaky] = [sample for sample in SAMPLES if "scales from all the training rows" in sample.id]
    question, _, source = leaky.values
    assert "from the rows `kept` alone" in mark(question, source).reason

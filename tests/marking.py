"""Marking an answer's text directly, and notebooks filled in as learners hand them in."""

from functools import lru_cache

import nbformat
from shipped import cells, read

from hwtools import practice
from hwtools.marking.marker import Marker
from hwtools.marking.questions import questions, sheets


@lru_cache(maxsize=2)
def marker(notebook):
    return Marker(sheets()[notebook])


def mark(question_id, source, **own):
    question = questions()[question_id]
    return marker(question.notebook).mark(question, source, own)


def solution(question_id):
    return questions()[question_id].answer


def fill_in(notebook, answers):
    for question, answer in answers.items():
        cells(notebook, tag=f"answer:{question}")[0].source = f"%%answer {question}\n{answer}"
    return notebook


def handed_in(name, answers):
    return fill_in(practice.edition(read(name), name), answers)


def add_before(notebook, question, *sources):
    place = notebook.cells.index(cells(notebook, tag=f"answer:{question}")[0])
    notebook.cells[place:place] = map(nbformat.v4.new_code_cell, sources)
    return notebook


def save(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)

"""The workbook's figures and controls. Importing this package sets the matplotlib style."""

from hwlib.plots.controls import control, needs_cells_above, slider
from hwlib.plots.figures import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    bars,
    figure,
    label_lines,
    mark,
    number,
    plain,
    source,
)
from hwlib.plots.penalties import cv, path

__all__ = [
    "BLACK",
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "RED",
    "SKY",
    "bars",
    "control",
    "cv",
    "figure",
    "label_lines",
    "mark",
    "needs_cells_above",
    "number",
    "path",
    "plain",
    "slider",
    "source",
]

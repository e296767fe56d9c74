"""A notebook's parameters: the forms that they come in, and how a bad one is refused."""

import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell

from hwlib import datasets
from hwlib.parameters import ParameterError, parameter, reading_parameters


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, str, lambda _: range(1, 4)])
def test_a_list_may_be_any_sequence_of_numbers(make):
    counts = parameter("counts", make([1, 2, 3]), list[int], 0)
    assert counts == [1, 2, 3] and {type(count) for count in counts} == {int}


@pytest.mark.parametrize("kind", [bool, int, list[int]])
def test_a_matrix_is_refused_by_name(kind):
    with pytest.raises(ValueError, match="counts must be"):
        parameter("counts", np.ones((2, 2)), kind)


def test_a_notebook_shows_a_refusal_with_no_traceback(capsys):
    shell = InteractiveShell(user_ns={"parameter": parameter})
    assert not shell.run_cell("parameter('lam', -1, float, 0.1, 1_000)").success
    cause, _advice = capsys.readouterr().out.strip().splitlines()
    assert cause == "lam must be from 0.1 to 1,000, not -1"


def test_a_missing_file_is_a_refused_parameter(tmp_path):
    with pytest.raises(ParameterError, match="houses"), reading_parameters():
        datasets.table(tmp_path / "houses.csv", "price")

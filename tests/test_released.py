"""What users made with version 0.1 (commit b54f594) still works.

The archives in released/ were written by that version, from a tiny notebook and twenty generated
reviews, and have had MathJax taken out. notebook_code.json holds its notebooks' code cells.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from running import hwlib, rows, write_notebook
from scipy import io

from hwlib import datasets
from hwlib.reviews import prepare

RELEASED = Path(__file__).with_name("released")
SMALLER = {  # the same code, on less work
    "03_bias_variance": "n_repeats = 500",
    "07_lasso_synthetic": "n_seeds = 10",
    "08_yelp": "n_lambdas = 5; n_subsamples = 2",
    "09_prostate_ridge": "n_splits = 20",
    "11_dual_ridge": "d_values = [10, 300]",
    "12_als": "factors = 4; n_iters = 3",
}


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern)}


def test_a_run_folder_takes_a_new_run_and_keeps_the_others(tmp_path):
    shutil.unpack_archive(RELEASED / "run.zip", tmp_path)
    other = contents(tmp_path / "out", "b.*")
    result = hwlib("run", "a", "-p", "n", 3, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "out/a.json").read_text()) == {"y": 30}
    assert len(other) == 3 and contents(tmp_path / "out", "b.*") == other
    assert 'href="b.html"' in (tmp_path / "out/index.html").read_text(encoding="utf-8")


def test_a_sweep_folder_grows_and_keeps_its_old_runs(tmp_path):
    shutil.unpack_archive(RELEASED / "sweep.zip", tmp_path)
    out = tmp_path / "out/a-sweep"
    old = contents(out / "runs")
    # Another hwlib may give other results, so the two old points are run again, once.
    assert "3 to run" in hwlib("sweep", "a", "-g", "n", "1..3", cwd=tmp_path).stdout
    assert [row["y"] for row in rows(out)] == ["10", "20", "30"]
    assert len(old) == 6 and old.items() <= contents(out / "runs").items()
    assert "0 to run" in hwlib("sweep", "a", "-g", "n", "1..3", cwd=tmp_path).stdout


def test_prepared_files_are_read_whole(tmp_path):
    shutil.unpack_archive(RELEASED / "prepared.zip", tmp_path)
    folder = tmp_path / "yelp"
    votes, stars = datasets.yelp("upvote", folder), datasets.yelp("star", folder)
    assert np.allclose(votes.X, np.loadtxt(folder / "upvote_data.csv", delimiter=","), 1e-14, 0)
    assert np.array_equal(
        stars.X.toarray(), io.mmread(folder / "star_data.mtx", spmatrix=False).toarray()
    )
    assert sorted(votes.y) == sorted(i % 4 for i in range(20))
    assert sorted(stars.y) == sorted(1 + i % 5 for i in range(20))
    assert (len(votes.names), len(stars.names)) == (38, 21)


def test_prepared_files_without_digests_are_replaced_only_by_their_equals(tmp_path):
    shutil.unpack_archive(RELEASED / "prepared.zip", tmp_path)
    reviews, folder = tmp_path / "reviews.json", tmp_path / "yelp"
    before = contents(folder)
    with pytest.raises(FileExistsError, match="may have been changed"):
        prepare(reviews, folder, seed=1)
    assert contents(folder) == before
    prepare(reviews, folder)
    prepare(reviews, folder, seed=1)
    assert contents(folder)["star_labels.txt"] != before["star_labels.txt"]


def test_the_released_notebooks_still_run_and_pass_their_checks(tmp_path):
    notebooks = json.loads((RELEASED / "notebook_code.json").read_bytes())
    for name, (parameters, *code) in notebooks.items():
        write_notebook(tmp_path / f"{name}.ipynb", f"{parameters}\n{SMALLER.get(name, '')}", *code)
    result = hwlib("run", ".", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count(": ok in") == 13

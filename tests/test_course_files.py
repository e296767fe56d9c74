import numpy as np
import pytest
from scipy import sparse

from hwlib import datasets
from hwlib.datasets.course import write_task

BANNER = "%%MatrixMarket matrix coordinate "
NAMES = ["#votes", "$5 or $6", "=1+1"]
X = np.array([[1.5, 0, 0], [0, 0, -2.25e-7]])


@pytest.fixture
def folder(tmp_path):
    for task, matrix in [("upvote", X), ("star", sparse.csc_array(X))]:
        write_task(task, datasets.Dataset(matrix, np.array([5.0, 0.0]), NAMES, "a test"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("task", ["upvote", "star"])
@pytest.mark.parametrize("windows", [False, True])
def test_each_task_round_trips_with_only_its_own_files(folder, task, windows):
    for path in list(folder.iterdir()):
        if not path.name.startswith(task):
            path.unlink()
        elif windows:
            path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    data = datasets.yelp(task, folder)
    assert sparse.issparse(data.X) == (task == "star")
    np.testing.assert_allclose(sparse.csc_array(data.X).toarray(), X)
    assert (data.y.tolist(), data.names, data.planted) == ([5, 0], NAMES, None)


def test_a_large_integer_is_read_exactly(folder):
    (folder / "star_data.mtx").write_text(BANNER + "integer general\n2 3 1\n1 1 3000000000")
    assert datasets.yelp("star", folder).X[0, 0] == 3_000_000_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("real general\n2 3 2\n1 1 1\n", "Truncated"),
        ("real general\n2 1000000000000 1\n1 1 1\n", "1,000,000,000,000 columns"),
        ("real general\n1000000000000 3 1\n1 1 1\n", "1,000,000,000,000 rows"),
        ("real general\n2 3 1000000000000\n1 1 1\n", "1,000,000,000,000 entries"),
        ("real general\n2 3 1\n3 1 1\n", "out of bounds"),
        *((f"real general\n2 3 1\n1 1 {x}\n", "line 3") for x in ["1,5", "nan", "1.5D+03", "1 5"]),
        ("real general\n2 3 1\n1 1.5 2\n", "line 3"),
        ("integer general\n2 3 1\n1 1 1.5\n", "line 3"),
        ("complex general\n2 3 1\n1 1 1 5\n", "complex"),
    ],
)
def test_a_faulty_matrix_is_refused_by_name(folder, content, message):
    (folder / "star_data.mtx").write_text(BANNER + content)
    with pytest.raises(ValueError, match=rf"star_data\.mtx.*{message}"):
        datasets.yelp("star", folder)


@pytest.mark.parametrize("task", ["upvote", "star"])
@pytest.mark.parametrize(
    ("file", "counts"), [("labels", "4 labels.*2 rows"), ("features", "4 names.*3 columns")]
)
def test_sizes_that_disagree_name_both_files_and_counts(folder, task, file, counts):
    (folder / f"{task}_{file}.txt").write_text("1\n2\n3\n4\n")
    with pytest.raises(ValueError, match=counts) as error:
        datasets.yelp(task, folder)
    assert f"{task}_{file}.txt" in str(error.value) and f"{task}_data" in str(error.value)


def test_missing_files_never_fall_back_to_the_stand_in(folder):
    (folder / "star_labels.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"star_labels\.txt"):
        datasets.yelp("star", folder)
    with pytest.raises(ValueError, match="'upvote' or 'star'"):
        datasets.yelp("stars")


@pytest.mark.parametrize(
    ("n", "sizes"), [(6000, [4000, 1000, 1000]), (45000, [30000, 7500, 7500]), (13, [8, 2, 3])]
)
def test_the_split_is_the_homeworks(n, sizes):
    parts = [list(range(n)[rows]) for rows in datasets.split(n)]
    assert [len(part) for part in parts] == sizes
    assert parts[0] + parts[1] + parts[2] == list(range(n))


@pytest.mark.parametrize(("task", "shape"), [("upvote", (6000, 1000)), ("star", (45000, 2500))])
def test_the_stand_in_is_seeded_labelled_and_as_noisy_as_it_says(task, shape):
    data = datasets.yelp(task, seed=1)
    assert data.X.shape == shape and sparse.issparse(data.X) == (task == "star")
    assert "generated" in repr(data) and all("generated" in name for name in data.names)
    assert np.std(data.y - data.X @ data.planted) == pytest.approx(data.noise, rel=0.05)
    assert np.array_equal(data.y, datasets.yelp(task, seed=1).y)
    assert not np.array_equal(data.y, datasets.yelp(task, seed=2).y)


def test_the_film_reviews_are_normalized_balanced_and_in_step_with_their_labels():
    data = datasets.film_reviews()
    assert data.X.shape == (9983, 2500) and len(set(data.names)) == 2500
    assert "br" not in data.names and data.y.mean() == pytest.approx(0.5, abs=0.02)
    np.testing.assert_allclose(sparse.linalg.norm(data.X[:6655], axis=0), 1)
    assert data.y[data.X[:, [data.names.index("waste of")]].indices].mean() < 0.1


def test_the_hotel_reviews_are_normalized_and_in_step_with_their_stars():
    data = datasets.hotel_reviews()
    assert data.X.shape == (4984, 2500) and len(set(data.names)) == 2500
    assert set(data.y) == {1, 2, 3, 4, 5} and "showreview" not in data.names
    np.testing.assert_allclose(sparse.linalg.norm(data.X[:3322], axis=0), 1)
    assert data.y[data.X[:, [data.names.index("dirty")]].indices].mean() < 2.5 < data.y.mean() - 1

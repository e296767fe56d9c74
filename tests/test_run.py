"""`hwlib run`, `update` and `init`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from bs4 import BeautifulSoup
from joblib import cpu_count
from running import hwlib, write_notebook

from hwtools import jobs
from hwtools.cli import main
from hwtools.folder import Folder

TYPED = """
%time
n = 3  # a count
rate: float = 1.0
flag = True
label = "a"
sizes = [1, 2]
sigmas = [1.0, 10.0]
limit = None
"""


def soup(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """One run of several notebooks, on a machine whose "python3" kernel is something else."""
    home = tmp_path_factory.mktemp("report")
    (home / "mine.txt").write_text("from the caller's folder")
    write_notebook(
        home / "books/good.ipynb",
        TYPED + "path = ''",
        "from hwlib import check, plots\n"
        "check.record(third=1 / 3, python=sys.executable, text=open(path).read(),\n"
        "    typed=repr([n, rate, flag, label, sizes, sigmas]),\n"
        "    threads=int(os.environ['NUMBA_NUM_THREADS']), **{'<b>': '$5 or $6'})",
        "plots.control(lambda k: plots.figure('k').plot([0, k]), plots.slider('k', [1, 2], 1))",
        prose="# Good & <plain>\n$a \\lt b$ [on](bad.ipynb#top) [out](../docs/data.md)",
    )
    write_notebook(home / "books/bad.ipynb", "n = 1", "record(n=n)", "1 / 0", "record(late=1)")
    write_notebook(home / "books/crash.ipynb", "", "os._exit(1)")
    write_notebook(home / "books/early.ipynb", "", "sys.exit(0)", "1 / 0")
    spec = home / "jupyter/kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    values = {"n": "1e2", "rate": "-1e-3", "flag": "false", "label": "007", "sizes": "[4]"}
    values |= {"sigmas": "[1, 2]", "path": "mine.txt"}
    result = hwlib(
        *["run", "books", *(word for pair in values.items() for word in ("-p", *pair))],
        cwd=home,
        env={"JUPYTER_PATH": str(home / "jupyter"), "MPLBACKEND": "pdf"},
    )
    return result, home / "out"


def test_parameters_take_the_type_of_their_default_and_go_where_they_are_known(report):
    _, out = report
    results = json.loads((out / "good.json").read_text())
    assert results["typed"] == "[100, -0.001, False, '007', [4], [1.0, 2.0]]"
    assert results["third"] == 1 / 3
    assert results["text"] == "from the caller's folder"
    assert nbformat.read(out / "bad.ipynb", 4).metadata.papermill.parameters == {"n": 100}


def test_the_kernel_is_this_environment_on_its_share_of_the_cores(report):
    results = json.loads((report[1] / "good.json").read_text())
    assert results["python"] == sys.executable
    assert 1 <= results["threads"] <= max(cpu_count() // 4, 1)


def test_a_failure_names_notebook_cell_and_message_and_the_others_finish(report):
    result, out = report
    assert result.returncode == 1
    assert sorted(line.split(" ", 1)[1] for line in result.stderr.splitlines()) == [
        "bad: failed, cell [5]: ZeroDivisionError: division by zero",
        "crash: failed, cell [2]: the kernel died, perhaps out of memory",
    ]
    assert "good: ok" in result.stdout and "early: ok" in result.stdout
    assert json.loads((out / "bad.json").read_text()) == {"n": 100}
    assert "ZeroDivisionError" in soup(out / "bad.html").select_one(".output_error").text


def test_pages_link_to_each_other_and_need_no_network(report):
    _, out = report
    targets = {
        page.name: [tag.get("href") or tag["src"] for tag in soup(page).select("[href], [src]")]
        for page in out.glob("*.html")
    }
    assert {"bad.html", "crash.html", "good.html"} <= set(targets["index.html"])
    assert {"index.html", "early.html", "bad.html#top"} <= set(targets["good.html"])
    for target in {target for listed in targets.values() for target in listed}:
        assert target.startswith("data:") or (out / target.split("#")[0].split("?")[0]).exists()


def test_text_stays_text_and_a_control_shows_its_picture(report):
    _, out = report
    index, page = soup(out / "index.html"), soup(out / "good.html")
    assert {"<b>", "$5 or $6"} <= {cell.text for cell in index.select(".results span")}
    assert "Good & <plain>" in index.text
    assert "<b> = $5 or $6" in page.text
    assert [formula.text for formula in page.select("math")] == ["a<b"]
    assert len(page.select(".output_area img")) == 1
    assert "jupyter.widget" not in (out / "good.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run a -p sigma 1", "no parameter 'sigma'. Did you mean 'sigmas'?"),
        ("run a -p N 1", "Did you mean 'n'?"),
        ("run a -p zzz 1", "The choices are n, rate, flag"),
        ("run a -p n 1.5", "n must be a whole number"),
        ("run a -p flag maybe", "flag must be true or false"),
        ("run a -p sizes [1.5]", "each of sizes must be a whole number"),
        ("run a -p n 1 -p n 2", "more than once"),
        ("run a -p n", "requires 2 arguments"),
        ("run a --jobs 0", "--jobs"),
        ("run 07_laso_synthetic", "Did you mean '07_lasso_synthetic'?"),
        ("run nowhere/a.ipynb", "no notebook at nowhere/a.ipynb"),
        ("run notes.txt", "notes.txt is not a Jupyter notebook"),
        ("run a other/a.ipynb", "would both be"),
        ("run a --out .", "a.ipynb is an input"),
        ("run a --out other", "a.ipynb was not written by hwlib"),
        ("run a --out notes.txt", "is a file"),
        ("sweep a -g rat 1,2", "Did you mean 'rate'?"),
        ("sweep a -g n 1,x", "n must be a whole number, not 'x'"),
        ("sweep a -g n 1,2 -p n 3", "more than once"),
        ("sweep a -g n 1..101 -g rate 1..100", "the limit is 10,000"),
        ("sweep a -g n 0..999999999999", "the limit is 10,000"),
        ("prepare absent.json --out data", "does not exist"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_notebook(tmp_path / "a.ipynb", TYPED)
    write_notebook(tmp_path / "other/a.ipynb", TYPED)
    (tmp_path / "notes.txt").write_text("[1, 2]")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_name_means_the_copy_in_this_folder_before_the_shipped_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [source.path.parent for source in jobs.find(["07"])] == [jobs.SHIPPED]
    write_notebook(tmp_path / "07_lasso_synthetic.ipynb", "", prose="# Mine")
    assert [source.title for source in jobs.find(["07_lasso_synthetic", "07"])] == ["Mine"]


def test_hwlib_replaces_its_own_file_until_someone_edits_it(tmp_path):
    for text in ("first", "second"):
        Folder(tmp_path).open(["index.html"], inputs=[])
        Folder(tmp_path).write("index.html", text)
        assert (tmp_path / "index.html").read_text() == text
    (tmp_path / "index.html").write_text("my notes")
    with pytest.raises(ValueError, match="has been changed since"):
        Folder(tmp_path).write("index.html", "third")
    assert (tmp_path / "index.html").read_text() == "my notes"


def test_eight_runs_started_together_all_pass(tmp_path):
    for i in range(8):
        write_notebook(tmp_path / f"n{i}.ipynb", "", f"record(i={i})")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda i: hwlib("run", f"n{i}", cwd=tmp_path), range(8)))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 8
    for i in range(8):
        assert json.loads((tmp_path / f"out/n{i}.json").read_text()) == {"i": i}


def test_update_stores_outputs_and_nothing_that_differs_between_runs(tmp_path):
    chatter = "print(os.path.basename(os.getcwd()), flush=True); print('twice')"
    good = write_notebook(tmp_path / "books/good.ipynb", "n = 1", chatter)
    bad = write_notebook(tmp_path / "books/bad.ipynb", "", "1 / 0")
    broken = bad.read_bytes()
    assert hwlib("update", "books", cwd=tmp_path).returncode == 1
    assert bad.read_bytes() == broken
    stored = good.read_text()
    notebook = nbformat.reads(stored, 4)
    assert [output.text for output in notebook.cells[-1].outputs] == ["books\ntwice\n"]
    assert [cell.metadata for cell in notebook.cells] == [{}, {"tags": ["parameters"]}, {}, {}]
    assert stored == nbformat.writes(notebook) + "\n"
    assert hwlib("update", good, cwd=tmp_path).returncode == 0
    assert good.read_text() == stored


def test_update_keeps_an_edit_made_while_it_ran(tmp_path):
    edit = "p = pathlib.Path('a.ipynb'); p.write_text(p.read_text().replace('small', 'large'))"
    path = write_notebook(tmp_path / "a.ipynb", "", edit)
    assert "edited while it ran" in hwlib("update", path, cwd=tmp_path).stderr
    assert "A large notebook" in path.read_text()


def test_init_copies_every_notebook_and_overwrites_none(tmp_path):
    shipped = {path.name: path.read_bytes() for path in jobs.SHIPPED.glob("*.ipynb")}
    (tmp_path / "07_lasso_synthetic.ipynb").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    copies = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert copies == shipped | {"07_lasso_synthetic.ipynb": b"mine"}


def test_a_teacher_marks_a_practice_notebook_with_run(tmp_path):
    assert main(["init", str(tmp_path / "class"), "--practice"]) == 0
    name = "01_probability.ipynb"
    solved = (tmp_path / "class/solutions" / name).read_bytes()
    assert solved == (jobs.SHIPPED / name).read_bytes()
    result = hwlib("run", f"class/{name}", cwd=tmp_path)
    marks = json.loads((tmp_path / "out/01_probability.json").read_text())
    assert marks["UW-1.1"] == "unanswered"
    assert f"({len(marks)} unanswered): ok" in result.stdout


def test_plain_papermill_works_from_any_folder(tmp_path):
    papermill = (sys.executable, "-m", "papermill", jobs.SHIPPED / "07_lasso_synthetic.ipynb")
    result = hwlib("out.ipynb", "-p", "N", 100, cwd=tmp_path, command=papermill)
    assert result.returncode == 0, result.stderr
    assert nbformat.read(tmp_path / "out.ipynb", 4).metadata.papermill.parameters == {"N": 100}


@pytest.mark.parametrize("source", jobs.find([]), ids=lambda source: source.name)
def test_papermill_explains_every_parameter(source):
    from papermill import inspect_notebook

    helps = {name: about["help"] for name, about in inspect_notebook(source.path).items()}
    assert helps.keys() == source.defaults.keys()
    assert all(helps.values())


def test_the_command_line_loads_no_heavy_library_before_it_must():
    code = "import sys, hwtools.cli, hwtools.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert not {"matplotlib", "nbformat", "numba", "pandas"} & set(loaded.split())

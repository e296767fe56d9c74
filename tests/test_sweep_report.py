"""A sweep's table, page and charts."""

from bs4 import BeautifulSoup
from running import rows

from hwtools import report
from hwtools.folder import Folder
from hwtools.jobs import Outcome


def test_text_stays_text_in_the_table_and_on_the_page(tmp_path):
    names = ["$5 or $6", "<b>", "=1+1", "-2+3", "@A1", " =1"]
    runs = [
        Outcome(f"r{i}", "<i>", {"x": name}, "ok", results={"=top": name, "<u>$": -i, "x": 1})
        for i, name in enumerate(names)
    ]
    folder = Folder(tmp_path)
    folder.open([], inputs=[])
    report.write_sweep(folder, runs, ["x"])
    table = rows(tmp_path)
    inert = ["$5 or $6", "<b>", "'=1+1", "'-2+3", "'@A1", "' =1"]
    assert [row["x"] for row in table] == [row["'=top"] for row in table] == inert
    assert [(row["<u>$"], row["x (result)"]) for row in table[1:3]] == [("-1", "1"), ("-2", "1")]
    page = BeautifulSoup((tmp_path / "index.html").read_bytes(), "html.parser")
    assert set(names) <= {cell.text for cell in page.select("td")}
    assert not page.select("b, i, u")


def test_a_chart_joins_the_means_over_seeds():
    from matplotlib.figure import Figure

    from hwtools.charts import _panel

    runs = [
        Outcome("", "", {"n": n, "k": k, "seed": seed}, "ok", results={"y": n * k + seed})
        for n in (100, 1)
        for k in (1, 2)
        for seed in (0, 1)
    ]
    ax = Figure().subplots()
    _panel(ax, runs, "y", "n", ["k"])
    lines, labels = ax.get_legend_handles_labels()
    assert labels == ["k = 1", "k = 2"]
    assert lines[1].get_xydata().tolist() == [[1, 2.5], [100, 200.5]]
    assert ax.get_xscale() == "log"

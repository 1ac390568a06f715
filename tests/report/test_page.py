"""What the page holds, read without a browser."""

import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from support import artifact, messy, table

from featsift import GateError, read_manifest
from featsift.methods.registry import METHODS
from featsift.replay.ops import Select
from featsift.report import searches, selection
from featsift.report.answer import changes_as_yaml
from featsift.report.columns import related_groups
from featsift.report.figures import labels
from featsift.report.measures import MEASURES
from featsift.report.page import render
from featsift.report.sources import MOST_POINTS, spread_rows
from featsift.schemas.manifest import Step, location_of

VARIANCE, CORRELATION = {"method": "variance"}, {"method": "correlation"}
PCA = {"method": "pca", "components": 3, "standardize": True}


class Page:
    def __init__(self, text):
        self.text = text[: text.index("<script>")]
        figures = re.findall(r'<h4>(.*?)</h4>.*?<script type="application/json">(.*?)</script>', self.text, re.DOTALL)
        # Of two with one title, the later step's.
        self.figures = {title: json.loads(figure) for title, figure in figures}
        rows = json.loads(re.search(r'id="column-data">(.*?)</script>', self.text)[1])
        self.columns = {row["name"]: row for row in rows}
        gaps = re.search(r'id="gaps">(.*?)</ul>', self.text, re.DOTALL)
        self.gaps = re.findall(r"<li>(.*?)</li>", gaps[1], re.DOTALL) if gaps else []

    def trace(self, title, name):
        return next(trace for trace in self.figures[title]["data"] if trace.get("name") == name)


def whole(manifest):
    page = Page(render(manifest))
    assert page.gaps == []
    return page


@pytest.mark.slow
def test_the_figures_show_the_runs_own_numbers(run):
    frame = messy("regression")
    manifest = run(frame, VARIANCE, CORRELATION, {"method": "lasso"}, PCA, evaluate=True)
    page = whole(manifest)
    assert set(page.columns) == {*frame.columns, *manifest.outputs}
    for name, dropped in manifest.dropped.items():
        row = page.columns[name]
        assert (row["fate"], row["step"], row["reason"].startswith(dropped.reason)) == ("dropped", dropped.step, True)
    assert page.columns["weak"]["missing"] == frame["weak"].null_count()
    assert page.columns["strong"]["folds"] == 1
    assert page.trace("Regularisation path", "chosen")["x"] == [manifest.steps[2].params["alpha"]]
    assert page.trace("Scree plot", "kept")["y"] == artifact(manifest, "components", 3)["share"][:3].to_list()
    assert page.trace("Score in each fold", "this selection")["y"] == [fold.score for fold in manifest.evaluation.folds]
    (points,) = page.figures["Rows in two dimensions"]["data"]
    features = artifact(manifest, "features")
    assert [points["x"], points["y"], points["marker"]["color"]] == [
        features[name].to_list() for name in ("pca_1", "pca_2", "y")
    ]
    assert "colour = red" in page.figures["Coefficients"]["layout"]["yaxis"]["ticktext"]
    assert f"{manifest.evaluation.score:.3f} <small>" in page.text
    groups = page.text[page.text.index('id="groups"') : page.text.index('id="columns"')]
    assert f"{np.corrcoef(frame['echo'], frame['noise'])[0, 1]:.3f}" in groups


def test_each_class_has_its_own_rows(run):
    manifest = run(messy("classification"), VARIANCE, {"method": "lda"})
    page, features = whole(manifest), artifact(manifest, "features")
    for name in manifest.target.classes:
        assert page.trace("Rows in two dimensions", name)["x"] == features.filter(y=name)["lda_1"].to_list()


def test_only_the_components_that_are_left_are_plotted(run):
    manifest = run(messy("regression"), PCA, {"method": "pearson", "k": 1})
    axes = whole(manifest).figures["Rows along the one component"]["layout"]
    assert [axes["xaxis"]["title"]["text"], axes["yaxis"]["title"]["text"]] == [*manifest.outputs, "y"]


def test_a_long_table_is_sampled_evenly(run):
    rows = 2 * MOST_POINTS
    x = np.random.default_rng(0).normal(size=(rows, 3))
    page = whole(run(table(x, np.arange(rows) % 2), PCA))
    sizes = [len(trace["x"]) for trace in page.figures["Rows in two dimensions"]["data"]]
    assert sum(sizes) == MOST_POINTS
    assert min(sizes) > 0.45 * MOST_POINTS
    assert np.bincount(spread_rows(10**9) // 10**8).tolist() == [MOST_POINTS // 10] * 10


@pytest.mark.parametrize("steps", [[], [VARIANCE], [PCA], [{**PCA, "components": 1}]])
def test_a_run_with_no_target(run, steps):
    page = whole(run(messy("regression").drop("y"), *steps))
    assert "no target" in page.text
    assert page.columns["strong"]["fate"] == "kept"


def test_a_run_that_selected_nothing(run, tmp_path):
    with pytest.raises(GateError):
        run(messy("regression"), {"method": "lasso", "alpha": 1e6}, PCA, evaluate=True, report=True)
    (file,) = tmp_path.glob("out/runs/*/report.html")
    page = Page(file.read_text(encoding="utf-8"))
    assert page.gaps == []
    assert "no column is left" in page.text


def test_failed_rules_are_shown(run):
    frame, rules = messy("regression"), {"columns": {"count": {"max": 4}}, "on_failure": "quarantine"}
    page = whole(run(frame, VARIANCE, validation=rules))
    failures = page.text[page.text.index('id="failures"') :]
    assert re.search(r'"number">(\d+)</td>', failures)[1] == str((frame["count"] > 4).sum())


def test_scores_that_are_not_finite_stay_in_the_plot():
    scores = pl.DataFrame({"feature": list("abc"), "score": [np.inf, 2, np.nan]}, strict=False)
    figure = selection.best_columns(scores.with_columns(kept=True, rank=pl.Series([1, 2, 3]), reason=pl.lit("")), "F")
    (bars,) = figure.traces
    assert [note["text"] for note in figure.layout["annotations"]] == ["inf", "2", "not measured"]
    assert np.inf > bars["x"][0] > bars["x"][1] > bars["x"][2] == 0


@pytest.mark.parametrize(
    ("step", "titles"),
    [
        ({"method": "forward"}, {"Search path"}),
        ({"method": "auto", "effort": "fast"}, {"Score against size"}),
    ],
)
def test_a_search_shows_how_it_chose(run, step, titles):
    manifest = run(messy("regression", rows=60), step, cv={"folds": 2})
    page = whole(manifest)
    assert set(page.figures) == {"Ranking", *titles}
    assert page.trace(max(titles), "chosen")["x"] == [len(manifest.selected)]


def test_inner_scores_are_never_called_performance():
    rounds = pl.DataFrame({"size": [2, 1], "inner_score": [0.6, 0.4], "standard_error": [0.1, None]})
    rounds = rounds.with_columns(chosen=pl.col("size") == 2)
    step = Step(id="forward", method="forward", params={}, op=Select(columns=[]), seconds=0)
    figures = [searches.path(rounds, step), searches.curve(rounds, step)]
    assert figures and all("no estimate of performance" in figure.caption for figure in figures)
    assert [(figure.traces[-1]["x"], figure.traces[-1]["y"]) for figure in figures] == [
        ([2], [0.6]),
        ([2], [0.6]),
    ]


def said(page):
    """The sentences at the top."""
    return " ".join(
        html.unescape(re.sub("<.*?>", "", re.search(r'id="answer">(.*?)</p>', page.text, re.DOTALL)[1])).split()
    )


def test_the_top_says_what_was_kept_what_it_cost_and_why_the_run_was_held(run, cli, tmp_path):
    with pytest.raises(GateError):
        run(messy("regression"), {"method": "pearson", "k": 2}, evaluate=True, report=True, gates={"min_score": 0.99})
    (file,) = tmp_path.glob("out/runs/*/report.html")
    page = Page(file.read_text(encoding="utf-8"))
    for words in "2 of 10 columns were kept", "a loss of", "across the folds", "was held", "gates.min_score is 0.99":
        assert words in said(page)
    assert re.findall(r'<td class="name">(.*?)</td>', page.text)[0] == "strong"
    assert cli("publish", file.parent)[0] == cli("report", file.parent)[0] == 0
    assert "was published. It was accepted by hand" in said(Page(Path("report.html").read_text(encoding="utf-8")))


def test_a_held_run_leads_with_its_question_and_answers_to_copy(run):
    with pytest.raises(GateError) as held:
        run(messy("regression").with_columns(answer=2 * pl.col("y")), {"method": "lasso"})
    page = whole(held.value.manifest)
    assert said(page) == "Nothing was selected, because the table raises 1 question."
    codes = [html.unescape(code) for code in re.findall("<pre><code>(.*?)</code>", page.text, re.DOTALL)]
    assert codes[::2] == ["--ignore answer", "--known answer"]
    assert [yaml.safe_load(code)["columns"] for code in codes[1::2]] == [{"ignore": ["answer"]}, {"known": ["answer"]}]


@pytest.mark.parametrize(
    ("components", "words"), [(0.8, "fewest components that hold 0.8 of it"), (2, "The count was given")]
)
def test_the_scree_plot_says_what_set_its_size(run, components, words):
    page = whole(run(messy("regression"), {**PCA, "components": components}))
    assert words in page.text
    assert "strongest first" not in page.text


def test_the_cut_is_shown_where_the_ranking_ends_before_it(run):
    x = np.random.default_rng(0).normal(size=(200, 40))
    manifest = run(table(x, x @ np.linspace(0, 1, 40)), {"method": "pearson", "k": 20})
    ranked = artifact(manifest, "scores", 0).sort("rank")["feature"].to_list()
    assert whole(manifest).figures["Where the cut fell"]["layout"]["yaxis"]["ticktext"] == ranked[13:27]


def test_the_honest_score_levels_off_at_the_true_size(run):
    x = np.random.default_rng(0).normal(size=(300, 13))
    manifest = run(
        table(x[:, :12], x[:, :3].sum(axis=1) + x[:, 12] * 0.7), {"method": "pearson", "k": 8}, evaluate=True
    )
    page = whole(manifest)
    line = page.figures["Frontier"]["data"][2]
    assert page.trace("Frontier", "chosen")["x"] == [8]
    scores = dict(zip(line["x"], line["y"], strict=True))
    assert scores[1] + 0.15 < scores[2] < scores[3] - 0.15 and scores[3] > scores[12]
    assert scores[8] == pytest.approx(manifest.evaluation.score)


def test_a_path_marks_its_best_point_and_its_threshold_and_a_chosen_value_says_so(run):
    manifest = run(messy("regression"), {"method": "lasso", "standardize": True})
    page, path = whole(manifest), artifact(manifest, "path", 0).sort("error")
    assert page.trace("Regularisation path", "best")["x"] == [path["alpha"][0]]
    limit = page.trace("Regularisation path", "threshold")["y"][0]
    assert path.filter(pl.col("error") <= limit)["alpha"].max() == manifest.steps[0].params["alpha"]
    assert re.findall(r">(\w+): \S+ \(chosen by the step\)", page.text)[0] == "alpha"
    ticks = page.figures["Regularisation path"]["layout"]["xaxis"]
    assert [float(text) for text in ticks["ticktext"]] == pytest.approx(ticks["tickvals"])


def test_importance_is_one_order_for_the_whole_run_and_names_its_measure(run):
    manifest = run(messy("regression"), VARIANCE, CORRELATION, {"method": "lasso"}, PCA)
    columns = whole(manifest).columns
    assert (columns["strong"]["rank"], columns["strong"]["measure"]) == (1, "coefficient size")
    assert max(columns[name]["rank"] for name in manifest.selected) == len(manifest.selected)
    assert set(MEASURES) == set(METHODS)


def test_a_chain_of_stand_ins_ends_at_the_kept_column(run):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 400))
    frame = pl.DataFrame({"near": a + 0.4 * b, "copy": a + 0.4 * b + 0.05 * c, "best": a, "y": a + noise / 5})
    manifest = run(frame, CORRELATION, {"method": "correlation", "threshold": 0.8})
    assert {why.related for why in manifest.dropped.values()} > {"best"}
    assert [(group.leader, len(group.members)) for group in related_groups(manifest, {})] == [("best", 2)]


def test_the_loadings_show_the_first_components_largest(run):
    frame = pl.read_csv(Path(__file__).parents[2] / "data/breast_cancer.csv").drop("diagnosis")
    manifest = run(frame, {**PCA, "components": 8})
    largest = artifact(manifest, "loadings", 0).sort(pl.col("pca_1").abs(), descending=True)["feature"][:10]
    assert set(largest) <= set(whole(manifest).figures["Loadings"]["layout"]["yaxis"]["ticktext"])


def test_rounding_is_not_drawn_as_a_difference(run):
    x = np.random.default_rng(0).normal(size=(5000, 3))
    known = {"known": ["x*"]}
    page = whole(run(table(x, x[:, 0] + x[:, 1]), {"method": "pearson", "k": 2}, evaluate=True, columns=known))
    low, high = page.figures["Score in each fold"]["layout"]["yaxis"]["range"]
    assert high - low > 0.01
    assert "1.000 <small>± 0.000" in page.text


def test_long_names_that_differ_in_the_middle_get_labels_of_their_own():
    names = [f"customer_account_balance_{days}_days_rolling_mean_value" for days in (7, 30, 300)]
    assert len(set(labels(names))) == 3


def test_the_command_takes_any_manifest_and_leaves_the_run_alone(run, cli, tmp_path):
    folder = Path(location_of(run(messy("classification"), VARIANCE, PCA, report=True))).parent
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    for manifest in (tmp_path / "out", folder):
        assert cli("report", manifest) == (0, "report written to report.html\n", "")
        assert Path("report.html").read_bytes() == before[folder / "report.html"]
    assert str(tmp_path).encode() not in before[folder / "report.html"]
    for task in sorted(folder.glob("0*")):
        assert cli("report", task, "--output", "new/task.html")[0] == 0
        gaps = Page(Path("new/task.html").read_text(encoding="utf-8")).gaps
        assert ["no features yet" in gap for gap in gaps] == [True] * task.name.endswith("pca")
    Path("folder.html").mkdir()
    for output in (folder / "report.html", tmp_path / "out/manifest.json", "folder.html", "report.html/a.html", ""):
        status, _, error = cli("report", folder, "--output", output)
        assert (status, error[:13]) == (2, "error: output")
    assert {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()} == before


def test_lost_and_damaged_artifacts_are_named(run, tmp_path):
    manifest = run(messy("regression"), CORRELATION, {"method": "lasso"}, PCA)
    folder = Path(location_of(manifest)).parent
    (folder / "features.parquet").write_bytes(b"no Parquet")
    (folder / "03-lasso/path.parquet").unlink()
    pl.DataFrame({"other": [1]}).write_parquet(folder / "02-correlation/scores.parquet")
    page = Page(render(manifest))
    for words in ("path.parquet&#34; is missing", "features.parquet&#34; cannot be read", "correlation&#34;, scores"):
        assert any(words in gap for gap in page.gaps)
    assert {"Ranking", "Scree plot"} <= set(page.figures)
    alone = Page(render(read_manifest(shutil.copy(folder / "manifest.json", tmp_path))))
    assert not alone.figures
    assert alone.gaps and all("is missing" in gap for gap in alone.gaps)
    assert alone.columns["void"]["reason"] == manifest.dropped["void"].reason


def test_a_fix_that_removes_a_step_is_not_written_as_a_key():
    assert changes_as_yaml({"steps.drift": None}) == "# remove the step drift"
    assert changes_as_yaml({"steps.anova.fdr": None}) == "# in the step anova\nfdr: null"

"""The page as headless Chromium shows it."""

import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from support import TARGET_SPECS, messy, table

from featsift import GateError
from featsift.report.page import render

FLAGS = "background-networking", "component-update", "sync", "quic", "gpu"
MARKUP = [
    "<script>",
    "<b>x</b>",
    '<a href="#here">y</a>',
    "</script><i id=made>",
    "<!--<script>",
    "&lt; %{x} {{ 1 }}",
    "*",
    "2024-01-01",
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium") and "CI" not in os.environ, reason="needs chromium"),
]


@pytest.fixture(scope="module")
def browser():
    arguments = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture
def show(browser, tmp_path):
    """Open a manifest's report, offline. It must draw every figure, log no error and ask for no other file."""
    page, file = browser.new_page(offline=True, has_touch=True), tmp_path / "report.html"
    requests, errors = [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))

    def show(manifest):
        file.write_text(render(manifest), encoding="utf-8")
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert page.locator("#gaps").all_inner_texts() == []
        marks = ":is(.point, .hm image)"
        assert page.locator(f".plot:has({marks})").count() == page.locator(".plot").count() >= bool(manifest.steps)
        return page

    yield show
    page.close()
    assert (set(requests), errors) == ({file.as_uri()}, [])


def names(page):
    return page.locator("#rows td.name").all_text_contents()


def test_every_kind_of_figure_is_drawn_and_the_table_answers(run, show):
    steps = [{"method": name} for name in ("variance", "correlation", "logistic", "lda")]
    frame = messy("classification")
    manifest = run(frame, *steps, evaluate=True)
    page = show(manifest)
    assert set(page.locator("h4").all_inner_texts()) == {
        *("Score in each fold", "Stability", "Ranking", "Regularisation path", "Coefficients"),
        *("Frontier", "Rows in two dimensions", "Scree plot", "Loadings"),
    }
    assert sorted(names(page)) == sorted([*frame.columns, *manifest.outputs])
    page.fill("#search", "CONSTANT")
    assert names(page) == ["flat"]
    page.click("#funnel a[data-step=variance]")
    assert sorted(names(page)) == ["flat", "void"]
    page.select_option("#step", "")
    assert sorted(names(page)) == sorted(manifest.dropped)
    page.select_option("#fate", "")
    page.click("th[data-key=score]")
    assert set(names(page)[: len(manifest.selected)]) == set(manifest.selected)
    page.select_option("#fate", "dropped")
    page.click("th[data-key=missing]")
    assert names(page)[0] == "void"
    page.click("th[data-key=name]")
    assert names(page) == sorted(manifest.dropped)
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")


def test_markup_in_names_is_shown_as_text(run, show):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, len(MARKUP)))
    target, classes = "<u>target</u>", ["<b>1</b>", "<i>2</i>", "<s>3</s>"]
    y = np.array(classes)[np.digitize(x.sum(axis=1), [-1, 1])]
    copies = {f"<em>{index}</em>": x[:, 2] + 0.01 * rng.normal(size=90) for index in range(7)}
    frame = pl.DataFrame({**dict(zip(MARKUP, x.T, strict=True)), **copies, target: y})
    steps = [{"method": "correlation"}, {"method": "pca", "components": 2}]
    spec = {"name": "<s>run</s>", "target": target, "columns": {"keep": [MARKUP[2]]}, "evaluate": True}
    page = show(run(frame, *steps, **spec))
    assert page.inner_text("h1") == "<s>run</s>"
    assert target in page.inner_text(".facts")
    assert set(frame.columns) <= set(names(page))
    for title in ("Ranking", "Stability"):
        assert set(MARKUP) <= set(page.locator(f"figure:has(h4:text-is('{title}')) .ytick").all_text_contents())
    assert set(classes) <= set(page.locator(".legendtext").all_text_contents())
    plot = page.locator("figure:has(h4:text-is('Ranking')) .plot")
    hovers = plot.evaluate(
        """(plot) => plot.data.flatMap((trace, curveNumber) => trace.x.map((_, pointNumber) => {
            Plotly.Fx.unhover(plot);
            Plotly.Fx.hover(plot, [{curveNumber, pointNumber}]);
            return plot.querySelector(".hovertext .line").textContent;
        }))"""
    )
    assert sorted(hovers) == sorted([*MARKUP, *copies])
    page.click("#groups a")
    assert sorted(names(page)) == sorted(copies)
    assert page.locator("#made, em, u, s, svg a, a[href='#here']").count() == 0


def test_ten_thousand_columns_make_a_small_document(run, show):
    x = np.random.default_rng(0).normal(size=(20, 10_000))
    page = show(run(table(x, x[:, :9].sum(axis=1)), {"method": "pearson", "k": 20}))
    assert page.inner_text("#count") == (
        "10,001 rows, of which 10,000 were candidates. The first 100 are shown; the CSV file has them all."
    )
    page.emulate_media(media="print")
    assert page.is_visible("#count")
    page.emulate_media(media="screen")
    assert page.locator("*").count() < 5000
    page.press("#more", "Enter")
    assert (len(names(page)), page.evaluate("document.activeElement.id")) == (200, "more")
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#rows tr").last.scroll_into_view_if_needed()
    assert 0 < page.locator("#more").bounding_box()["y"] - page.locator("#rows tr").last.bounding_box()["y"] < 300
    page.tap("#more")
    assert len(names(page)) == 300
    page.fill("#search", " x9999 ")
    assert names(page) == ["x9999"]


@pytest.fixture
def signed(run):
    """A run with long names, negative coefficients and names that a spreadsheet would misread."""
    x = np.random.default_rng(0).normal(size=(80, 5))
    names = ["=1+1", "007", 'say "a,b"', "a_very_long_name_of_a_column_that_goes_on_and_on", "plain"]
    frame = pl.DataFrame(dict(zip(names, x.T, strict=True))).with_columns(y=x @ [-3, 2, -1, -4, 0] + x[::-1, 0])
    return run(frame, {"method": "lasso"}, evaluate=True)


def test_on_a_phone_nothing_overprints_or_is_cut_off_and_a_swipe_scrolls(signed, show):
    page = show(signed)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    page.wait_for_selector("body[data-drawn]")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for cell in page.locator("#rows tr:first-child :is(td.name, td.reason)").all():
        assert 0 <= cell.bounding_box()["x"] < cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 390
    faults = page.evaluate(
        """() => [...document.querySelectorAll(".plot")].flatMap((plot) => {
            const frame = plot.getBoundingClientRect();
            const texts = [...plot.querySelectorAll("text")].filter((text) => text.textContent)
                .map((text) => [text.textContent, text.getBoundingClientRect()]);
            const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
            return texts.filter(([, box], at) => box.left < frame.left - 1 || box.right > frame.right + 1
                || texts.slice(0, at).some(([, other]) => meet(box, other))).map(([text]) => text);
        })"""
    )
    assert faults == []
    plot = page.locator(".plot").first
    plot.scroll_into_view_if_needed()
    box, before, touch = plot.bounding_box(), page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for kind, rise in ("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 7)), ("touchEnd", None):
        points = [] if rise is None else [{"x": 220, "y": box["y"] + box["height"] / 2 - rise}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function("(before) => scrollY > before + 50", arg=before, timeout=20_000)


def test_filters_survive_back_values_are_listed_and_the_csv_keeps_names_as_text(signed, show):
    page = show(signed)
    page.locator("figure:has(h4:text-is('Ranking')) summary").press("Enter")
    assert (
        page.locator(".values[open] li").first.inner_text().startswith("a_very_long_name_of_a_column_that_goes_on_and")
    )
    page.locator("figure:has(h4:text-is('Regularisation path')) summary").press("Enter")
    assert page.locator(".values[open] li:text('chosen: alpha')").inner_text().startswith("chosen")
    with page.expect_download() as download:
        page.click("#csv")
    written = pl.read_csv(download.value.path(), infer_schema=False)
    assert {"'=1+1", "'007", 'say "a,b"', "plain", "y"} < set(written["name"])
    page.select_option("#fate", "kept")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-drawn]")
    kept_only = page.input_value("#fate") == "kept"
    assert len(names(page)) == (len(signed.selected) if kept_only else 6)


@pytest.mark.parametrize("task", ["survival", "count", "several"])
def test_the_first_printed_page_stands_alone_for_every_kind_of_target(run, show, task):
    frame = messy(task, rows=300).with_columns(y=pl.when(pl.int_range(300) > 2).then("y"))
    page = show(run(frame, {"method": "variance"}, {"method": "lasso"}, evaluate=True, **TARGET_SPECS[task]))
    page.set_viewport_size({"width": 718, "height": 1046})  # A4, less margins of a centimetre
    page.emulate_media(media="print")
    box, text = page.locator("#answer").bounding_box(), page.inner_text("#answer")
    assert box["y"] + box["height"] < 1046
    assert text.startswith("On held-out rows") and "Scored on" in text and "Handled: 3 rows with no" in text
    assert re.search(r"strong\s.*(rises|highest).*falls by .*95% interval", text)


def test_a_held_run_shows_its_answers_on_the_first_screen(run, show):
    with pytest.raises(GateError) as held:
        run(messy("regression").with_columns((2 * pl.col("y")).alias("<b>a b")), {"method": "lasso"})
    page = show(held.value.manifest)
    code = page.locator("#answer code").first
    code.click()
    assert page.evaluate("getSelection().toString()").strip() == "--ignore '<b>a b'"
    assert page.evaluate("scrollY") == 0

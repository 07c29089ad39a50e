"""Test the report page and the animation player in Chromium."""

import contextlib
import csv
import shutil
from pathlib import Path

import pytest
from helpers import read_csv, run_cli, write_config

pytestmark = pytest.mark.integration

MARKUP_LABEL = "</script><img src=x onerror=alert(1)>"
SWEEP = {"use": "pso", "sweep": {"particles": [5, 10, 80], "inertia": [0.4, 0.7]}}
LONG_LABEL = "a particle swarm with a very long name indeed"
SCENES = ("box", "pareto", "tours", "spins")


@pytest.fixture
def page():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        for event_name in ("pageerror", "dialog"):
            page.on(event_name, lambda event: errors.append(event))
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or errors.append(r.url))
        yield page
    assert not errors


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("report")):
        run_cli(
            "run",
            write_config(
                functions=[1, 2, 8], dimensions=[2, 3], algorithms={MARKUP_LABEL: "opt-ia", LONG_LABEL: SWEEP}
            ),
        )
        run_cli("report")
        return Path("results/c/report").absolute()


def open_standalone_page(page, report_directory):
    page.goto(Path(shutil.copy(report_directory / "index.html", ".")).absolute().as_uri())


def get_curves(page, name="ecdf", field="y"):
    page.wait_for_selector("#compare[aria-busy=false]")
    return page.evaluate(f"document.getElementById('{name}').data.map((curve) => curve.{field})")


def download_text(page, selector):
    with page.expect_download() as started:
        page.click(selector)
    return Path(started.value.path()).read_text("utf-8")


def test_view_follows_the_controls_and_persists_in_the_url(page, report_directory):
    open_standalone_page(page, report_directory)
    seen = [get_curves(page)]
    scaling = get_curves(page, "scaling")
    for control, value in (("#dimension", "3"), ("#problems", "separable")):
        page.select_option(control, value)
        assert get_curves(page) not in seen
        seen.append(get_curves(page))
    assert get_curves(page, "scaling") != scaling
    assert "separable" in page.inner_text("#scope")
    assert all("f1 sphere" in page.inner_text(t) and "f8" not in page.inner_text(t) for t in ("#heatmap", "#ert"))

    page.get_by_label(MARKUP_LABEL, exact=True).uncheck()
    assert len(get_curves(page)) == 6
    before = page.inner_text("#ert")
    page.select_option("#target", index=0)
    view = get_curves(page)
    table = page.inner_text("#ert")
    assert (len(seen[0]), len(view)) == (7, 6)
    assert table != before
    page.get_by_role("link", name="Provenance").click()
    for navigate in (page.reload, lambda: (page.goto("data:text/html,elsewhere"), page.go_back())):
        navigate()
        assert (get_curves(page), page.inner_text("#ert"), page.input_value("#dimension")) == (view, table, "3")


def test_standalone_page_offers_its_data_and_figures(page, report_directory):
    open_standalone_page(page, report_directory)
    assert MARKUP_LABEL in page.inner_text("#ranking")
    assert page.locator("#sweeps .plot-container").count() == 2
    downloaded = list(csv.DictReader(download_text(page, "#compare [data-series=ecdf]").splitlines()))
    assert [(row["algorithm"], float(row["share"])) for row in downloaded] == [
        (row["algorithm"], float(row["share"])) for row in read_csv(report_directory / "ecdf.csv")
    ]
    assert download_text(page, "[data-file='errors.tex']") == (report_directory / "errors.tex").read_text("utf-8")
    assert r"\textless{}/script" in download_text(page, "[data-table=ranking][data-format=tex]")

    names = get_curves(page, field="name")
    figure = download_text(page, "[data-plot=ecdf]")
    assert len(set(names)) == 7
    assert figure.startswith("<svg")
    assert "Targets reached: all problems in 2-D" in figure
    assert all(name in figure for name in names if "script" not in name)
    cocopp_svg = (report_directory / "ecdf-2d.svg").read_text("utf-8")
    assert all(colour in cocopp_svg for colour in get_curves(page, field="line.color"))
    assert get_curves(page, "sweep-0", "x")[0] == [5, 10, 80]
    assert get_curves(page, "sweep-0", "name")[-1] == "best"

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(("plot", "column"), [("scaling", "final"), ("time", "microseconds")])
def test_csv_of_a_plot_by_dimension_contains_the_plotted_points(page, report_directory, plot, column):
    open_standalone_page(page, report_directory)
    page.select_option("#problems", "separable")
    page.get_by_label(MARKUP_LABEL, exact=True).uncheck()
    curves = zip(get_curves(page, plot, "x"), get_curves(page, plot), strict=True)
    points = [point for x, y in curves for point in zip(x, y, strict=True)]
    rows = list(csv.DictReader(download_text(page, f"[data-series={plot}]").splitlines()))
    assert {row["problems"] for row in rows} == {"separable"}
    assert sorted((int(row["dimension"]), float(row[column])) for row in rows) == sorted(points)


def test_star_marks_the_setting_that_the_summary_names_when_final_scores_tie(page):
    sweep = {"use": "pso", "sweep": {"particles": [40, 20, 10]}}
    run_cli("run", write_config(functions=[5], dimensions=[2], budget=1000, algorithms={"swarm": sweep}))
    run_cli("report")
    assert {row["final"] for row in read_csv("results/c/report/ranking.csv")} == {"1.0"}
    open_standalone_page(page, Path("results/c/report"))
    [particles] = get_curves(page, "sweep-0", "x")[-1]
    assert particles != 40
    assert f"The best setting of swarm is particles={particles}." in page.inner_text("body")


def test_player_renders_every_scene(page):
    for arguments in (["hopfield"], *(["random-search", "--on", kind, "--evaluations", 99] for kind in SCENES)):
        page.goto(Path(run_cli("show", *arguments).stdout.strip()).absolute().as_uri())
        page.wait_for_function("() => document.getElementById('frame').value > 0")
        page.click("#play")
        first = page.evaluate("document.getElementById('scene').toDataURL()")
        page.focus("#frame")
        page.keyboard.press("End")
        assert page.inner_text("#play") == "Play"
        assert page.evaluate("document.getElementById('scene').toDataURL()") != first

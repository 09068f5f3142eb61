"""The report, as a real browser shows it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier

from pyml_array import InputError, load, save
from pyml_easy import build, write_report

BROWSERS = "chromium", "chromium-browser", "google-chrome"
MARKUP = [
    "<script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    "</td></table><b>&amp; {{ 7*7 }} $a$",
]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        no_hosts = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=program, args=[no_hosts])


@pytest.fixture
def opened(browser):
    """Open a report, and check that it is whole by itself and fits a phone and a desktop."""
    page = browser.new_page(offline=True)

    def open_report(path):
        address, fetched, logged = Path(path).resolve().as_uri(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: logged.append(message.text))
        page.goto(address)
        assert ([url for url in fetched if not url.startswith("data:")], logged) == ([address], [])
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
        for width in 340, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_report
    page.close()


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def cells(page, title):
    """Return the text of a section's first table, without its header."""
    rows = section(page, title).locator("tbody").first.locator("tr").all()
    return [row.locator("th, td").all_inner_texts() for row in rows]


def test_the_page_shows_what_fit_measured(pyml, homes, opened):
    homes.to_csv("homes.csv", index=False)
    result = pyml("fit homes.csv --target price --report page.html --deep-test 2 --json").json
    page = opened("page.html")
    assert page.title() == "Predicting price"
    for name, ours, theirs in cells(page, "How good it is"):
        expected = result["metrics"][name], result["baseline"][name]
        assert (float(ours), float(theirs)) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    names = [entry["name"] for entry in result["ranking"]["entries"]]
    assert [row[0] for row in cells(page, "Models tried")] == names
    assert [row[0] for row in cells(page, "Which columns matter")] == ["area", "kind", "rooms"]
    assert [row[:2] for row in cells(page, "The data")][:2] == [
        ["price", "target"],
        ["area", "number"],
    ]
    mean = float(cells(page, "Deep test")[0][1])
    assert mean == pytest.approx(result["deep_test"]["mean"]["mae"], rel=1e-3)
    assert section(page, "Where it goes wrong").get_by_role("img").count() == 2
    page.get_by_role("link", name="The data").click()
    assert 0 <= section(page, "The data").bounding_box()["y"] < 800


def test_names_and_values_stay_text(tmp_path, opened):
    rng, (script, image, tags) = np.random.default_rng(0), MARKUP
    x = rng.normal(size=150)
    frame = pd.DataFrame({image: x, tags: rng.choice(MARKUP, 150), "W" * 300: rng.normal(size=150)})
    frame[script] = np.array(MARKUP)[np.digitize(x + rng.normal(0, 0.4, 150), [-0.5, 0.5])]
    model = build(frame, script, "linear", test=0.4)
    write_report(model, tmp_path / "page.html", training=frame)
    page = opened(tmp_path / "page.html")
    assert page.title() == page.locator("h1").inner_text() == f"Predicting {script}"
    assert page.locator("script, img, b").count() == 0
    matrix = model.evaluation.confusion.to_frame()
    assert cells(page, "Where it goes wrong") == [
        [name, *map(str, counts)] for name, counts in matrix.iterrows()
    ]
    assert cells(page, "Which columns matter")[0][0] == image


def test_each_target_has_a_chapter_and_a_leak_comes_first(pyml, homes, opened):
    homes.assign(tax=homes.price / 10).to_csv("homes.csv", index=False)
    assert not pyml("fit homes.csv --target price --target kind --model mlp -o m").status
    assert not pyml("evaluate m homes.csv --report page.html").status
    page = opened("page.html")
    assert page.locator("h1").all_inner_texts() == ["Predicting price", "Predicting kind"]
    leak, overlap, *_ = page.locator(".caution").all_inner_texts()
    assert "'tax' alone gives 'price' away" in leak
    assert "also occur in the training table" in overlap
    assert cells(page, "Members")[0][0] == "AverageRegressor"
    assert page.get_by_alt_text("The ROC curve").is_visible()


@pytest.mark.parametrize("task", ["flags", "outputs", "many classes", "one row"])
def test_estimators_on_arrays(task, tmp_path, opened):
    X = np.random.default_rng(0).normal(size=(200, 30))
    model, y, words = {
        "flags": (KNeighborsClassifier(), X[:, :3] > 0, "exact match"),
        "outputs": (LinearRegression(), X[:, :2] ** 3 + 1e9, "Output 2 of 2"),
        "many classes": (KNeighborsClassifier(), np.arange(200) % 70, "commonest mix-ups"),
        "one row": (LinearRegression(), X[:, 0], "only 1 test row"),
    }[task]
    rows = 1 if task == "one row" else 200
    write_report(model.fit(X, y), tmp_path / "page.html", X[:rows], y[:rows])
    assert words in opened(tmp_path / "page.html").inner_text("main")


def test_a_loaded_model_reports_what_it_has_kept(homes, tmp_path, opened):
    save(build(homes, "kind", "linear", test=0.25), tmp_path / "model")
    write_report(load(tmp_path / "model"), tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    assert "holds no test rows" in page.inner_text("main")
    assert [row[0] for row in cells(page, "Where it goes wrong")] == ["flat", "house"]


def test_a_failure_leaves_the_old_page(homes, tmp_path):
    path, model = tmp_path / "page.html", build(homes, "price", "linear")
    path.write_text("old")
    with pytest.raises(InputError, match="built without test rows"):
        write_report(model, path)
    with pytest.raises(InputError, match="deep must be"):
        write_report(model, path, homes, deep={"other": 1})
    assert path.read_text() == "old"

"""The examples in the manual and the READMEs run, and give what the pages show."""

import inspect
import re

import pytest

import examples
import name_maps
import pyml

MANUAL = examples.ROOT / "docs/pages"


def each_page(pages):
    ids = [str(page.relative_to(examples.ROOT)) for page in pages]
    return pytest.mark.parametrize("page", pages, ids=ids)


@pytest.mark.filterwarnings("ignore:.*max_iter")
@each_page([p for p in examples.pages() if examples.has_examples(p) or examples.pictures(p)])
def test_examples_give_what_the_page_shows(page, tmp_path):
    outputs, names = examples.run(page, tmp_path)
    way_out = (
        f"If that is right, run: python3 tools/run.py examples {page.relative_to(examples.ROOT)}"
    )
    outdated = [
        f"The page shows:\n{each.shown}\nThe example printed:\n{each.printed}"
        for each in outputs
        if not examples.agrees(each.shown, each.printed)
    ]
    if outdated:
        pytest.fail("\n".join([*outdated, way_out]), pytrace=False)
    for picture in examples.pictures(page):
        assert (tmp_path / picture.name).exists(), f"no example writes {picture.name}"
        assert picture.stat().st_size < examples.LARGEST_PICTURE
    if page.name == "digits.md":
        assert names["test_cost"] < 1e-6
    if page.name == "mnist.md":
        assert all(pretrained > plain for pretrained, plain in names["results"].values())
    if page.name == "sum-sign.md":
        assert max(names["test_cost"], names["longer_cost"]) < 1e-4


def test_each_picture_is_on_one_page():
    shown = [picture for page in examples.pages() for picture in set(examples.pictures(page))]
    assert sorted(shown) == sorted(MANUAL.rglob("*.png"))


@each_page(sorted(MANUAL.glob("from-*.md")))
def test_the_names_that_a_map_gives_exist(page):
    spans = list(name_maps.spans(page.read_text()))
    assert spans
    assert {span: names for span in spans if (names := name_maps.unknown(span))} == {}


@pytest.mark.parametrize(
    ("span", "unknown"),
    [
        ("KMeans(n_init=...).fit(X).cluster_centers_", []),
        ("KMeans.inertia_", []),
        ("stats.mean", []),
        ("n_init=3, tol=0", []),
        ("np.linalg.lstsq(X, y, rcond=None)", []),
        ("pyml fit --model svm", []),
        ("KMean", ["KMean"]),
        ("KMeans.predict_proba", ["KMeans.predict_proba"]),
        ("KMeans(n_neighbors=3)", ["n_neighbors="]),
        ("stats.average_of", ["stats.average_of"]),
        ("minimize(f, x, Adamm())", ["Adamm"]),
        ("read_tabel(path)", ["read_tabel"]),
        ("pyml train", ["pyml train"]),
        ("pyml predict --steps 3", ["--steps"]),
    ],
)
def test_a_wrong_name_is_noticed(span, unknown):
    assert name_maps.unknown(span) == unknown


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("r2  0.871\n----\n", "r2 0.874\n\n-----\n", True),
        ("[0.  0.5] 0.02", "[-0.001 0.499] 0.03", True),
        ("cost 3.8e-10 in 1.2 s", "cost 9.1e-08 in 31 s", True),
        ("...\nb\n...\nd\n", "a\nb\nc\nb\nd\n", True),
        ("a\n...\n", "a\n", True),
        ("r2 0.871", "r2 0.81", False),
        ("3 clusters", "4 clusters", False),
        ("1,000 rows", "2,000 rows", False),
        ("2024-03-17", "2025-03-17", False),
        ("p 2.0e-03", "p 2.0e-04", False),
        ("Adelie", "Gentoo", False),
        ("a\n", "a\nb\n", False),
        ("b\n", "a\nb\n", False),
        ("b\n...\n", "a\nb\n", False),
        ("...\nb\n...\na\n...\n", "a\nb\n", False),
        ("", "a\n", False),
    ],
)
def test_outputs_agree_within_a_tolerance(shown, printed, agrees):
    assert examples.agrees(shown, printed) == agrees


def test_refreshing_rewrites_only_what_is_outdated(tmp_path):
    def page_with(count, middle):
        return (
            f"```python\nprint(1.001)\n```\n\n```text\n1.0\n```\n\n"
            f"```python\nprint(6 * 7)\n```\n\n```text\n{count}```\n\n"
            "```python\nfrom matplotlib import pyplot\n"
            "print('a', 'b', 'score 5', 'c', sep='\\n')\npyplot.savefig('empty.png')\n```\n\n"
            f"```text\n...\n{middle}\n...\n```\n\n![Nothing](pictures/empty.png)\n"
        )

    page = tmp_path / "page.md"
    page.write_text(page_with("", "score 9"))
    examples.refresh(page)
    assert page.read_text() == page_with("42\n", "score 5")
    assert (tmp_path / "pictures/empty.png").read_bytes().startswith(b"\x89PNG")


def test_the_parameters_said_to_be_lacking_are():
    page = (MANUAL / "from-scikit-learn.md").read_text()
    rows = re.findall(r"(?m)^\|(.*)\|(.*)\|.*\|$", page)
    assert len(rows) > 20
    for names, lacking in ([re.findall(r"`(\w+)`", cell) for cell in row] for row in rows):
        for name in names:
            assert not set(lacking) & set(inspect.signature(getattr(pyml, name)).parameters), name

"""The bag of words, BLEU and naive Bayes, against scikit-learn, polars, sacrebleu and bleuscore.

Generated words follow Zipf's law. The real texts are the docstrings of NumPy, SciPy, pandas and
scikit-learn, by paragraph. Bags are compared by their number of entries, so every contender is set
to find the same words.
"""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import Comparison, Job

Texts = Callable[[], list[str]]
_WORDS = 50_000
_CYRILLIC = str.maketrans("w0123456789", "Жабвгдежзик")


def zipf(shape: tuple[int, int], rng: np.random.Generator) -> Any:
    chances = 1 / np.arange(1, _WORDS + 1)
    return rng.choice(_WORDS, shape, p=chances / chances.sum())


def spelled(numbers: Any) -> list[str]:
    words = np.array([f"w{number}" for number in range(_WORDS)], object)
    return [" ".join(row) for row in words[numbers]]


def generated(documents: int, words: int, cyrillic: bool = False) -> list[str]:
    texts = spelled(zipf((documents, words), np.random.default_rng(0)))
    return [text.translate(_CYRILLIC) for text in texts] if cyrillic else texts


def bengali() -> list[str]:
    """Words whose vowel signs might join the letter before them, though none does."""
    syllables = "কা মি রা তো সু না লে বা দি পা ম".split()  # noqa: SIM905
    letters = str.maketrans(dict(zip("0123456789w", syllables, strict=True)))
    return [text.translate(letters) for text in generated(5000, 60)]


def docstrings(packages: tuple[str, ...] = ("numpy", "scipy", "pandas", "sklearn")) -> list[str]:
    """The ASCII paragraphs, without the apostrophes at which the peers would split words."""
    paragraphs = []
    for package in packages:
        spec: Any = find_spec(package)
        for file in sorted(Path(spec.origin).parent.rglob("*.py")):
            for docstring in file.read_text("utf-8").split('"""')[1::2]:
                paragraphs += docstring.replace("'", " ").split("\n\n")
    return [" ".join(text.split()) for text in paragraphs if text.isascii() and text.strip()]


def our_bag(make: Texts, action: str, **settings: Any) -> Job:
    from pyml_nlp import BagOfWords

    return _bag_job(BagOfWords(**settings), make(), action)


def sklearn_bag(make: Texts, action: str, kind: str = "frequency", **settings: Any) -> Job:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    if action == "token lists":
        settings["analyzer"] = iter
    vectorizer = TfidfVectorizer if kind == "tfidf" else CountVectorizer
    pattern = r"\S+" if make is bengali else r"\w+"  # \w would split at vowel signs
    return _bag_job(vectorizer(token_pattern=pattern, **settings), make(), action)


def _bag_job(bag: Any, texts: list[str], action: str) -> Job:
    documents = [text.split() for text in texts] if action == "token lists" else texts
    if action.startswith("transform"):
        bag.fit(texts)
        run = partial(bag.transform, texts[:1] if action == "transform one" else texts)
    else:
        run = partial(bag.fit_transform, documents)
    warm_up = partial(bag.fit_transform, documents[:500]) if action == "fit" else None
    return Job(run, lambda matrix: matrix.nnz, warm_up)


def polars_bag(make: Texts) -> Job:
    import polars as pl
    from scipy.sparse import csr_matrix

    texts = make()

    def run() -> Any:
        words = pl.Series(texts).str.to_lowercase().str.extract_all(r"\w+")
        columns = words.explode().drop_nulls().cast(pl.Categorical).to_physical().to_numpy()
        starts = np.concatenate([[0], words.list.len().to_numpy().cumsum(dtype=np.int64)])
        matrix = csr_matrix((np.ones(len(columns), np.int64), columns, starts))
        matrix.sum_duplicates()
        return matrix

    return Job(run, lambda matrix: matrix.nnz)


def translations(pairs: int, references: int) -> tuple[list[str], list[list[str]]]:
    """Sentences of 25 words, and references in which 30% of them are drawn anew."""
    rng = np.random.default_rng(0)
    words = zipf((pairs, 25), rng)
    versions = [
        spelled(np.where(rng.random(words.shape) < 0.3, zipf(words.shape, rng), words))
        for _ in range(references)
    ]
    return spelled(words), [list(each) for each in zip(*versions, strict=True)]


def real_translations() -> tuple[list[str], list[list[str]]]:
    """Each paragraph against the next in alphabetical order, which is often a variant of it."""
    texts = sorted(set(docstrings(("scipy", "sklearn"))))[:20_001]
    return texts[:-1], [[text] for text in texts[1:]]


def bleu_job(who: str, make: Callable[[], Any]) -> Job:
    candidates, references = make()
    if who == "bleuscore":
        import bleuscore

        run = partial(bleuscore.compute, references, candidates, 4, False, "closest")
        return Job(run, lambda result: 100 * result["bleu"])
    if who == "sacrebleu":
        from sacrebleu import corpus_bleu

        streams = [list(stream) for stream in zip(*references, strict=True)]
        warm_up = partial(corpus_bleu, ["a"], [["a"]])
        return Job(partial(corpus_bleu, candidates, streams), lambda result: result.score, warm_up)
    from pyml_nlp import bleu

    if who == "pyml on token lists":
        candidates = [text.split() for text in candidates]
        references = [[text.split() for text in group] for group in references]
    return Job(partial(bleu, candidates, references), lambda score: 100 * score)


def sentence_job(who: str) -> Job:
    import bleuscore

    from pyml_nlp import sentence_bleu

    def theirs(text: str, references: list[str]) -> Any:
        return bleuscore.compute([references], [text], 4, False, "closest")["bleu"]

    score: Any = partial(sentence_bleu, smoothing="none") if who == "pyml" else theirs
    pairs = translations(1000, 1)
    return Job(lambda: list(map(score, *pairs)), lambda scores: 100 * np.mean(scores))


def counts(documents: int, classes: int, dense_width: int = 0) -> tuple[Any, Any]:
    """Sixty words a document, three of which are shifted by its class."""
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(0)
    words, y = zipf((documents, 60), rng), rng.integers(classes, size=documents)
    words[:, :3] += 100 * y[:, np.newaxis]
    words %= dense_width or _WORDS
    X = csr_matrix((np.ones(words.size), words.ravel(), 60 * np.arange(documents + 1)))
    X.sum_duplicates()
    return X.toarray() if dense_width else X, y


def frame_of_counts() -> tuple[Any, Any]:
    import pandas as pd

    X, y = counts(20_000, 5, 300)
    return pd.DataFrame(X), y


def bayes_job(module: str, name: str, make: Callable[[], Any], action: str) -> Job:
    model, (X, y) = getattr(importlib.import_module(module), name)(), make()
    if action == "fit":
        return Job(partial(model.fit, X, y), lambda fitted: fitted.score(X[:5000], y[:5000]))
    model.fit(X, y)
    if action == "predict_proba":
        return Job(partial(model.predict_proba, X), lambda p: np.mean(p.argmax(axis=1) == y))
    rows = X[:1] if action == "predict one row" else X
    return Job(partial(model.predict, rows), lambda labels: np.mean(labels == y[: len(labels)]))


def _bags() -> Iterator[Comparison]:
    usual, small = partial(generated, 30_000, 100), partial(generated, 300, 20)
    inputs: dict[str, Texts] = {
        "300 x 20 words": small,
        "30,000 x 100 words": usual,
        "500,000 x 10 words": partial(generated, 500_000, 10),
        "10,000 x 100 Cyrillic words": partial(generated, 10_000, 100, cyrillic=True),
        "docstrings": docstrings,
    }
    for title, make in inputs.items():
        jobs: dict[str, Callable[[], Job]] = {
            "pyml": partial(our_bag, make, "fit"),
            "polars": partial(polars_bag, make),
            "scikit-learn": partial(sklearn_bag, make, "fit"),
        }
        yield Comparison(f"bag of words: {title}", "entries", jobs, rounds=2)
    some = partial(docstrings, ("sklearn",))
    cases: list[tuple[str, Texts, str, dict[str, Any]]] = [
        ("TF-IDF of 1- and 2-grams", some, "fit", {"kind": "tfidf", "ngram_range": (1, 2)}),
        ("character 3-grams", some, "fit", {"analyzer": "char_wb", "ngram_range": (3, 3)}),
        ("token lists", some, "token lists", {}),
        ("transform", some, "transform", {}),
        ("transform one text", small, "transform one", {}),
        (
            "transform one text, 700 stop words",
            small,
            "transform one",
            {"stop_words": [f"w{n}" for n in range(700)]},
        ),
        ("5,000 x 60 Bengali words", bengali, "fit", {}),
    ]
    for title, make, action, settings in cases:
        jobs = {
            "pyml": partial(our_bag, make, action, **settings),
            "scikit-learn": partial(sklearn_bag, make, action, **settings),
        }
        yield Comparison(f"bag of words: {title}", "entries", jobs, rounds=2)


def _bleus() -> Iterator[Comparison]:
    usual = ("pyml", "bleuscore", "sacrebleu")
    cases: dict[str, tuple[Callable[[], Any], tuple[str, ...]]] = {
        "100 pairs": (partial(translations, 100, 1), usual),
        "20,000 pairs": (partial(translations, 20_000, 1), (*usual, "pyml on token lists")),
        "100,000 with 3 references": (partial(translations, 100_000, 3), usual[:2]),
        "docstrings": (real_translations, usual),
    }
    for title, (make, names) in cases.items():
        jobs: dict[str, Callable[[], Job]] = {who: partial(bleu_job, who, make) for who in names}
        yield Comparison(f"BLEU: {title}", "BLEU", jobs, rounds=2)
    jobs = {who: partial(sentence_job, who) for who in usual[:2]}
    yield Comparison("BLEU: 1,000 calls for one sentence", "BLEU", jobs, rounds=2)


def _classifiers() -> Iterator[Comparison]:
    inputs: dict[str, Callable[[], Any]] = {
        "300,000 documents, 20 classes": partial(counts, 300_000, 20),
        "100,000 documents, 2 classes": partial(counts, 100_000, 2),
        "1,000 documents, 2 classes": partial(counts, 1000, 2),
        "dense 50,000 x 500, 5 classes": partial(counts, 50_000, 5, 500),
        "pandas 20,000 x 300, 5 classes": frame_of_counts,
    }
    usual, _, small, *_ = inputs
    cases = [("MultinomialNB", action, data) for data in inputs for action in ("fit", "predict")]
    cases += [
        ("MultinomialNB", "predict_proba", usual),
        ("MultinomialNB", "predict one row", small),
    ]
    cases += [("BernoulliNB", action, usual) for action in ("fit", "predict")]
    for name, action, data in cases:
        jobs: dict[str, Callable[[], Job]] = {
            who: partial(bayes_job, module, name, inputs[data], action)
            for who, module in (("pyml", "pyml_nlp"), ("scikit-learn", "sklearn.naive_bayes"))
        }
        yield Comparison(f"{name}: {action}, {data}", "accuracy", jobs, rounds=2)


def comparisons() -> Iterator[Comparison]:
    yield from _bags()
    yield from _bleus()
    yield from _classifiers()

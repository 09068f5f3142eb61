"""Topic models against tomotopy and gensim, and string distances against rapidfuzz.

Every topic model starts from the same token lists and smooths words by 0.1. One scorer judges them
all on held-out documents, from their topics' words and sizes, at the best of several alphas. Both
samplers start from 20 topics. On two corpora they also make a brief run.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import Comparison, Job
from pyml_array.threads import thread_count

Documents = list[list[str]]
Split = tuple[Documents, Documents]
_BETA, _BRIEF_SWEEPS = 0.1, 15


def planted(documents: int, topics: int, words: int) -> Split:
    """A hundred words a document, from Dirichlet(0.02) topics that mix by Dirichlet(0.1)."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.02] * words, topics)
    mixes = rng.dirichlet([0.1] * topics, documents + 300)
    texts = [rng.choice(words, 100, p=mix @ chances).astype(str).tolist() for mix in mixes]
    return texts[:documents], texts[documents:]


def real(file: str) -> Split:
    """A corpus that ships with gensim, without stop words or words of one document."""
    from gensim.test.utils import datapath
    from sklearn.feature_extraction.text import CountVectorizer

    lines = Path(datapath(file)).read_text("utf-8", "replace").splitlines()
    counter = CountVectorizer(min_df=2, stop_words="english").fit(lines)
    split = counter.build_analyzer()
    texts = [[word for word in split(line) if word in counter.vocabulary_] for line in lines]
    return [text for index, text in enumerate(texts) if index % 6], texts[::6]


def held_out(test: Documents, words: Any, chances: Any, sizes: Any) -> float:
    from pyml_nlp import HDP, BagOfWords

    judge = HDP()
    judge.components_ = np.asarray(chances, float) / np.sum(chances, 1, float, keepdims=True)
    judge.topic_weights_, judge.n_features_in_ = np.asarray(sizes) / np.sum(sizes), len(words)
    counts, scores = BagOfWords(vocabulary=list(words)).transform(test), []
    for judge.alpha_ in 0.1, 0.3, 1.0, 3.0, 10.0:
        scores.append(judge.score(counts))
    return max(scores)


def our_topics(make: Callable[[], Split], **settings: Any) -> Job:
    from pyml_nlp import HDP

    train, test = make()
    return Job(
        partial(HDP(random_state=0, **settings).fit, train),
        lambda model: held_out(test, model.words_, model.components_, model.topic_shares_),
    )


def tomotopy_topics(make: Callable[[], Split], workers: int, sweeps: int) -> Job:
    import tomotopy

    train, test = make()

    def run() -> Any:
        model = tomotopy.HDPModel(initial_k=20, eta=_BETA, seed=0)
        for document in train:
            model.add_doc(document)
        model.train(sweeps, workers=workers)
        return model

    def quality(model: Any) -> float:
        live = [topic for topic in range(model.k) if model.is_live_topic(topic)]
        chances = [model.get_topic_word_dist(topic) for topic in live]
        return held_out(test, list(model.used_vocabs), chances, model.get_count_by_topics()[live])

    return Job(run, quality, warm_up=lambda: None)


def gensim_topics(make: Callable[[], Split]) -> Job:
    from gensim.corpora import Dictionary
    from gensim.models import HdpModel

    train, test = make()

    def run() -> Any:
        words = Dictionary(train)
        return HdpModel([words.doc2bow(each) for each in train], words, eta=_BETA, random_state=0)

    def quality(model: Any) -> float:
        words = [model.id2word[number] for number in range(len(model.id2word))]
        return held_out(test, words, model.get_topics(), model.hdp_to_lda()[0] + 1e-12)

    return Job(run, quality, warm_up=lambda: None)


def strings(count: int, seed: int, shortest: int, longest: int, letters: range) -> list[str]:
    rng = np.random.default_rng(seed)
    ends = [0, *np.cumsum(rng.integers(shortest, longest + 1, count)).tolist()]
    text = "".join(map(chr, rng.integers(letters.start, letters.stop, ends[-1]).tolist()))
    return [text[start:stop] for start, stop in pairwise(ends)]


def distances(ours: bool, task: str, metric: str, counts: tuple[int, int], shape: Any) -> Job:
    a, b = (strings(count, seed, *shape) for seed, count in enumerate(counts))
    if task == "within three edits":
        b[: len(a)] = [text[1:] for text in a]
    runs: dict[str, Callable[[], Any]]
    if ours:
        import pyml_nlp as nlp

        pair = nlp.lcs_distance if metric == "lcs" else nlp.levenshtein
        runs = {
            "all pairs": partial(nlp.distance_matrix, a, b, metric),
            "pairs in order": partial(nlp.paired_distances, a, b, metric),
            "within three edits": lambda: list(
                map(len, nlp.best_matches(a, b, metric=metric, max_distance=3))
            ),
            "five best": lambda: [
                [match.similarity for match in row] for row in nlp.best_matches(a, b, metric=metric)
            ],
        }
    else:
        from rapidfuzz import distance, process

        module = distance.Indel if metric == "lcs" else distance.Levenshtein
        pair, similarity = module.distance, module.normalized_similarity

        def five_best() -> Any:
            if len(a) == 1:
                return [match[1] for match in process.extract(a[0], b, scorer=similarity)]
            # For many queries, this is far quicker than extract.
            matrix = process.cdist(a, b, scorer=similarity, workers=thread_count())
            matrix.partition(-5)
            return matrix[:, -5:]

        runs = {
            "all pairs": partial(process.cdist, a, b, scorer=pair, workers=thread_count()),
            "pairs in order": partial(process.cpdist, a, b, scorer=pair, workers=thread_count()),
            "five best": five_best,
            "within three edits": lambda: [
                len(process.extract(text, b, scorer=pair, score_cutoff=3)) for text in a
            ],
        }
    runs["pair by pair"] = lambda: list(map(pair, a, b))
    return Job(runs[task], lambda result: float(np.mean(result)))


def comparisons() -> Iterator[Comparison]:
    corpora: dict[str, Callable[[], Split]] = {
        "200 planted documents": partial(planted, 200, 5, 500),
        "2,000 planted documents": partial(planted, 2000, 20, 2000),
        "250 news stories": partial(real, "lee_background.cor"),
        "208 Wikipedia articles": partial(real, "head500.noblanks.cor"),
    }
    brief = [(name, _BRIEF_SWEEPS) for name in ("2,000 planted documents", "250 news stories")]
    for name, sweeps in [(name, 100) for name in corpora] + brief:
        make = corpora[name]
        jobs: dict[str, Callable[[], Job]] = {
            "pyml": partial(our_topics, make, max_iter=sweeps),
            "tomotopy": partial(tomotopy_topics, make, thread_count(), sweeps),
            "tomotopy, one thread": partial(tomotopy_topics, make, 1, sweeps),
        }
        if name.startswith("200 "):
            jobs["gensim"] = partial(gensim_topics, make)
        yield Comparison(f"HDP: {name}, {sweeps} sweeps", "log likelihood per word", jobs, rounds=2)

    latin, han = range(97, 123), range(0x4E00, 0x4E00 + 3000)
    for task, counts, shape in (
        ("all pairs", (100, 100), (8, 32, latin)),
        ("all pairs", (10_000, 10_000), (8, 32, latin)),
        ("all pairs", (1500, 1500), (100, 300, latin)),
        ("all pairs", (3000, 3000), (2, 70, han)),
        ("all pairs", (10, 10), (8, 32, latin)),
        ("all pairs", (20_000, 5), (8, 32, latin)),
        ("five best", (1, 20), (8, 32, latin)),
        ("five best", (1, 200), (8, 32, latin)),
        ("within three edits", (100, 5000), (100, 300, latin)),
        ("pairs in order", (100, 100), (8, 32, latin)),
        ("pairs in order", (5000, 5000), (8, 200, latin)),
        ("five best", (1, 200_000), (8, 32, latin)),
        ("five best", (1000, 20_000), (8, 32, latin)),
        ("pairs in order", (100_000, 100_000), (8, 32, latin)),
        ("pair by pair", (1000, 1000), (8, 32, latin)),
        ("pair by pair", (1, 1), (50_000, 50_001, latin)),
    ):
        for metric in "levenshtein", "lcs":
            title = (
                f"{metric}: {task}, {counts[0]:,} and {counts[1]:,} strings of "
                f"{shape[0]:,} to {shape[1]:,} {'Latin' if shape[2] is latin else 'Han'} characters"
            )
            jobs = {
                name: partial(distances, name == "pyml", task, metric, counts, shape)
                for name in ("pyml", "rapidfuzz")
            }
            yield Comparison(title, "mean", jobs, together=True, rounds=2)

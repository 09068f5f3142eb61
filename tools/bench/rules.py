"""Frequent itemsets and association rules, against pyfim and mlxtend.

Each side gets its input ready-made, and returns what it returns to its users:

- pyml: a dict of frozensets, or rules as arrays; "frame" adds `to_frame()`.
- pyfim: a list of tuples, which it need not hash. Its rules have only one item as consequent, so
  only those are counted for all. Its fastest algorithm and input form are found by trial; one
  form has equal baskets merged beforehand.
- mlxtend: a data frame of frozensets, from the faster of its algorithms. Rounding loses it some
  rules whose confidence is exactly the threshold.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import ROOT, Comparison, Job

RECEIPTS = ROOT.parent / "shared/data/clml/pos.csv.gz"
PYFIM_VARIANTS = {"fpgrowth": "sdc", "eclat": "aoib", "apriori": "b"}


@dataclass(frozen=True)
class Workload:
    """`make` returns a 0/1 matrix. `mlxtend` names its faster algorithm, or is None to skip it."""

    title: str
    make: Callable[[], Any]
    support: float
    mlxtend: str | None
    confidence: float = 0.6


def skewed(baskets: int, items: int) -> Any:
    rng, chances = np.random.default_rng(0), 0.6 / np.arange(1, items + 1) ** 0.6
    return np.concatenate([rng.random((1000, items)) < chances for _ in range(baskets // 1000)])


def long_tail(baskets: int, items: int) -> Any:
    """Eight draws a basket, with chances that fall as 1 / rank."""
    from scipy.sparse import csr_array

    chances = 1 / np.arange(1, items + 1)
    drawn = np.random.default_rng(0).choice(items, 8 * baskets, p=chances / chances.sum())
    cells = np.ones(len(drawn), bool), (np.arange(len(drawn)) // 8, drawn)
    return csr_array(cells, shape=(baskets, items))


def receipts() -> Any:
    import pandas as pd

    table = pd.read_csv(RECEIPTS)
    return np.ascontiguousarray(pd.crosstab(table.iloc[:, 0], table.iloc[:, 1]) > 0)


def adult() -> Any:
    import pandas as pd

    table = tables.frame("Adult")
    return np.ascontiguousarray(pd.get_dummies(table.select_dtypes(exclude="number")))


def as_lists(matrix: Any) -> list[list[int]]:
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    return [part.tolist() for part in np.split(rows.indices, rows.indptr[1:-1])]


def with_pyml(workload: Workload, rules: bool, lists: bool = False, frame: bool = False) -> Job:
    from pyml_trees import association_rules, frequent_itemsets

    data = as_lists(workload.make()) if lists else workload.make()
    if not rules:
        return Job(partial(frequent_itemsets, data, workload.support), len)
    find = partial(association_rules, data, workload.support, workload.confidence)
    if frame:
        return Job(lambda: find().to_frame(), lambda found: _singles(found["consequent"]))
    return Job(find, lambda found: _singles(found.to_frame()["consequent"]))


def with_pyfim(workload: Workload, rules: bool) -> Job:
    import fim

    matrix = workload.make()
    baskets = as_lists(matrix)
    # Its intersections of all pairs take minutes where there are very many items.
    hopeless = {("eclat", "i"), ("eclat", "b")} if matrix.shape[1] > 10_000 else set()
    options: dict[str, Any] = {"supp": -math.ceil(round(workload.support * len(baskets), 6))}
    if rules:  # mode "o" takes the support of both sides, as the others do
        options |= {"target": "r", "conf": 100 * workload.confidence, "zmin": 2, "mode": "o"}
    variants = [
        partial(getattr(fim, name), algo=letter, **options)
        for name, letters in PYFIM_VARIANTS.items()
        for letter in letters
        if (name, letter) not in hopeless
    ]
    expected = len(fim.apriori(baskets, **options))
    calls = [partial(variant, baskets) for variant in variants]
    best = _fastest([call for call in calls if len(call()) == expected])  # its bitsets lose rules
    tuples = [tuple(basket) for basket in baskets]
    forms = baskets, tuples, dict(Counter(tuples))
    return Job(_fastest([partial(best.func, form, **best.keywords) for form in forms]), len)


def with_mlxtend(workload: Workload, rules: bool) -> Job:
    import pandas as pd
    from mlxtend import frequent_patterns

    table = pd.DataFrame(workload.make())
    find = partial(getattr(frequent_patterns, str(workload.mlxtend)), table, workload.support)
    if not rules:
        return Job(find, len)
    return Job(
        lambda: frequent_patterns.association_rules(find(), min_threshold=workload.confidence),
        lambda found: _singles(found["consequents"]),
    )


def _singles(consequents: Any) -> int:
    return sum(len(items) == 1 for items in consequents)


def _fastest(calls: list[partial[Any]]) -> partial[Any]:
    def seconds(call: partial[Any]) -> float:
        times: list[float] = []
        while sum(times) < 0.2:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return min(times)

    return min(calls, key=seconds)


def workloads() -> Iterator[Workload]:
    yield Workload("small: 1,000 baskets, 50 items", partial(skewed, 1000, 50), 0.02, "apriori")
    yield Workload("20,000 baskets, 200 items", partial(skewed, 20_000, 200), 0.002, "fpgrowth")
    yield Workload("large: 500,000 baskets, 200 items", partial(skewed, 500_000, 200), 0.002, None)
    sparse = partial(long_tail, 1_000_000, 200_000)
    yield Workload("sparse: 1,000,000 baskets, 200,000 items", sparse, 0.0001, None, 0.4)
    if RECEIPTS.exists():
        yield Workload("real: 2,274 till receipts", receipts, 0.005, "fpgrowth")
    else:
        print(f"\nThe till receipts are left out, because {RECEIPTS} is missing.")
    if tables.is_fetched("Adult"):
        yield Workload("real: Adult's categories, 32,561 rows", adult, 0.005, "fpgrowth")
    else:
        print(f"\nAdult is left out. To fetch it: {tables.HOW_TO_FETCH}")


def comparisons() -> Iterator[Comparison]:
    for workload in workloads():
        for rules in (False, True):
            ours = partial(with_pyml, workload, rules)
            contenders: dict[str, Callable[[], Job]] = {"pyml": ours}
            if rules:
                contenders["pyml, frame"] = partial(ours, frame=True)
            contenders["pyml, from lists"] = partial(ours, lists=True)
            contenders["pyfim"] = partial(with_pyfim, workload, rules)
            if workload.mlxtend:
                contenders["mlxtend"] = partial(with_mlxtend, workload, rules)
            job, quality = ("rules", "one-item consequents") if rules else ("itemsets", "sets")
            title = f"{job}, {workload.title}, support {workload.support:.2%}"
            yield Comparison(title, quality, contenders)

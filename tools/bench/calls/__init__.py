"""The public functions and estimators that have no part of their own, at two sizes each."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from bench.harness import Comparison, Job


def at_two_sizes(
    title: str,
    size: int,
    data: Callable[[int], tuple[Any, ...]],
    contenders: Mapping[str, Callable[..., Any]],
    quality: tuple[str, Callable[..., float]],
    power: float = 1,
) -> Iterator[Comparison]:
    """Compare calls on `data(size)`, and on ten times as much.

    Args:
        title: With `{:,}` where the size goes.
        contenders: Each is called with the data. The first is pyml, and may be the only one.
        quality: Its name, and what works it out from a result followed by the data.
        power: The algorithm's time grows as this power of the size.
    """
    measured, judge = quality

    def job(call: Callable[..., Any], made: Callable[[], tuple[Any, ...]]) -> Job:
        return Job(partial(call, *made()), lambda result: judge(result, *made()))

    for count, growth in (size, None), (10 * size, 10**power):
        made = cache(partial(data, count))
        jobs = {name: partial(job, call, made) for name, call in contenders.items()}
        yield Comparison(
            title.format(count), measured, jobs, together=True, rounds=2, growth=growth
        )

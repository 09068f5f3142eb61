"""One pass over documents, on several threads: learning their terms, or finding known ones."""

import itertools
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyml_array import InputError
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.progress import progress
from pyml_array.threads import free_threads, parallel_for
from pyml_nlp._text.analyzer import Analyzer
from pyml_nlp._text.documents import Chunk, chunks, naming_bad_tokens
from pyml_nlp._text.lexicon import Glossary, Lexicon, Numbers
from pyml_nlp._text.spans import Indices, packed

_MOST_LANES = 8  # each has a lexicon of its own, and merging them takes one thread


class Numbered(NamedTuple):
    """The terms of a chunk's documents, as numbers in the lexicon of one `lane`."""

    numbers: Numbers
    offsets: Indices
    lane: int = 0


class Census:
    """All terms of some documents.

    Attributes:
        lexicon: Numbers the terms.
        counts: With `counts_terms`, for each term: in how many documents it is, and how often.
        chunks: With `keeps_chunks`, the documents.
        renumberings: For each lane, the number in `lexicon` of each of its own terms.
    """

    def __init__(
        self, documents: Any, analyzer: Analyzer, counts_terms: bool, keeps_chunks: bool
    ) -> None:
        self._analyzer, self._counts_terms = analyzer, counts_terms
        self._lanes: dict[int, _Lane] = {}
        self.documents = 0
        self.chunks: list[Numbered] = []
        for numbered in _each_chunk(documents, analyzer, self._read, _MOST_LANES):
            self.documents += len(numbered.offsets) - 1
            self.chunks += [numbered] * keeps_chunks
        if not self.documents:
            raise InputError("there are no documents. A generator can be read only once")
        lanes = [self._lanes.pop(lane) for lane in range(len(self._lanes))]
        self.lexicon = lanes[0].lexicon
        self.renumberings = [np.arange(len(self.lexicon), dtype=np.int32)]
        self.renumberings += [self.lexicon.add(lane.lexicon.terms()) for lane in lanes[1:]]
        self.counts = np.zeros((len(self.lexicon) * counts_terms, 2), np.int64)
        for lane, numbers in zip(lanes, self.renumberings, strict=True) if counts_terms else ():
            self.counts[numbers] += lane.tally[: len(numbers), :2]

    def _read(self, chunk: Chunk, index: int) -> Numbered:
        is_compiled = self._analyzer.is_compiled(chunk)
        if index not in self._lanes:
            self._lanes[index] = _Lane(Lexicon() if is_compiled else Glossary())
        lane = self._lanes[index]
        with naming_bad_tokens(chunk.documents, chunk.place):
            terms = self._analyzer.spans(chunk) if is_compiled else self._analyzer.lists(chunk)
            numbered = Numbered(lane.lexicon.add(terms), terms.offsets, index)
        if self._counts_terms:
            lane.count(numbered, chunk.first)
        return numbered


class _Lane:
    """What one thread has seen. A row of `tally` is documents, occurrences and last document."""

    def __init__(self, lexicon: Any) -> None:
        self.lexicon = lexicon
        self.tally = np.zeros((0, 3), np.int64)

    def count(self, numbered: Numbered, first_document: int) -> None:
        if len(self.tally) < len(self.lexicon):
            old, self.tally = self.tally, np.zeros((2 * len(self.lexicon), 3), np.int64)
            self.tally[: len(old)] = old
        _count_terms(numbered.numbers, numbered.offsets, first_document + 1, self.tally)


class Vocabulary:
    """Finds the columns of known terms. `columns` lists them in order.

    Terms that the user has given are respelt as texts are, and checked against the analyzer.
    """

    def __init__(self, columns: dict[Any, int], is_given: bool) -> None:
        self.columns, self._size, self._is_given = columns, len(columns), is_given
        self._for_texts: tuple[Analyzer, Vocabulary] | None = None

    def serves(self, columns: dict[Any, int]) -> bool:
        return columns is self.columns and len(columns) == self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.columns, self._is_given)  # another process hashes otherwise

    def look_up(self, documents: Any, analyzer: Analyzer) -> list[Numbered]:
        """Return each term's column, or -1."""

        def read(chunk: Chunk, lane: int) -> Numbered:
            known = self._respelt(analyzer) if self._is_given and chunk.is_text else self
            if analyzer.is_compiled(chunk):
                known._check_case(analyzer)
                spans = analyzer.spans(chunk)
                return Numbered(known._lexicon.find(spans), spans.offsets)
            with naming_bad_tokens(chunk.documents, chunk.place):
                tokens = analyzer.tokens(chunk)
                if (grams := analyzer.packed_grams(tokens)) is not None:
                    return Numbered(known._lexicon.find(grams), grams.offsets)
                lists, offsets = analyzer.grams(tokens)
                terms = itertools.chain.from_iterable(lists)
                columns = map(known.columns.get, terms, itertools.repeat(-1))
                numbers = np.fromiter(columns, np.int32, offsets[-1])
            if numbers.min(initial=0) < -1 or numbers.max(initial=0) >= self._size:
                raise InputError(f"vocabulary_ must number its terms from 0 to {self._size - 1}")
            return Numbered(numbers, offsets)

        return list(_each_chunk(documents, analyzer, read))

    def _respelt(self, analyzer: Analyzer) -> "Vocabulary":
        if (last := self._for_texts) and last[0] == analyzer:
            return last[1]
        spelling = analyzer.tokenizer.spelling._replace(lowercase=False)
        columns: dict[Any, int] = {}
        for term, column in self.columns.items():
            new = spelling.of(term) if isinstance(term, str) else term
            if columns.setdefault(new, column) != column:
                raise InputError(f"the vocabulary holds {new!r} in two spellings")
        if analyzer.tokenizer.is_built_in:
            self._check_case(analyzer)
            analyzer.require_possible([term for term in columns if isinstance(term, str)])
        else:  # the user's tokens may be spelt in any way
            columns |= self.columns
        self._for_texts = last = analyzer, Vocabulary(columns, False)
        return last[1]

    def _check_case(self, analyzer: Analyzer) -> None:
        if analyzer.tokenizer.spelling.lowercase and self._capitalised is not None:
            raise InputError(
                f"the vocabulary has {self._capitalised!r}, which a text in lower case never "
                "holds. Set lowercase=False, or write the terms in lower case"
            )

    @cached_property
    def _spellings(self) -> list[str]:
        """A term that is no string gets a stand-in that no text can match."""
        pairs = self.columns.items()
        return [term if isinstance(term, str) else f"\n\n{column}\n" for term, column in pairs]

    @cached_property
    def _capitalised(self) -> str | None:
        return next((term for term in self._spellings if term != term.lower()), None)

    @cached_property
    def _lexicon(self) -> Lexicon:
        lexicon = Lexicon()
        lexicon.add(packed(self._spellings))
        return lexicon


def holders(numbered: list[Numbered], width: int) -> tuple[Indices, int]:
    """Return how many documents hold each known term, and how many documents there are."""
    tally, documents = np.zeros((width + 1, 3), np.int64), 0
    for numbers, offsets, _ in numbered:
        _count_terms(numbers + 1, offsets, documents + 1, tally)  # unknown terms go to row 0
        documents += len(offsets) - 1
    return tally[1:, 0], documents


def _each_chunk(
    documents: Any,
    analyzer: Analyzer,
    read: Callable[[Chunk, int], Numbered],
    most_lanes: int = sys.maxsize,
) -> Iterator[Numbered]:
    """Yield `read(chunk, lane)` in order. The user's iterator and tokenizer stay on this thread."""
    stream = chunks(documents)
    wave = list(itertools.islice(stream, 2))
    if len(wave) == 1:  # which needs no threads and no bar
        yield read(wave[0], 0)
        return
    stream = itertools.chain(iter(wave), stream)
    total = len(documents) if isinstance(documents, list | tuple) else None
    with progress(total, "reading", " documents") as advance_bar:
        for first in stream:
            lanes = min(free_threads(), most_lanes) if analyzer.is_compiled(first) else 1
            wave = [first, *itertools.islice(stream, lanes - 1)]
            yield from _side_by_side(wave, read)
            advance_bar(sum(len(chunk.documents) for chunk in wave))


def _side_by_side(wave: list[Chunk], read: Callable[[Chunk, int], Numbered]) -> list[Numbered]:
    results: list[Any] = [None] * len(wave)

    def run(lane: int) -> None:
        results[lane] = read(wave[lane], lane)

    parallel_for(len(wave), run)
    return results


@kernel
def _count_terms(numbers: Numbers, offsets: Indices, first: int, tally: Indices) -> None:
    terms = advance(numbers, 0)
    for index in range(len(offsets) - 1):
        for at in range(offsets[index], offsets[index + 1]):
            row = advance(tally, 3 * terms[at])
            row[0] += row[2] != first + index
            row[1] += 1
            row[2] = first + index

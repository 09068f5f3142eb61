"""Counting the n-grams that each candidate shares with its references."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, unpacked, widened
from pyml_array.threads import parallel_for
from pyml_nlp._bleu.pairs import Pairs
from pyml_nlp._text.documents import naming_bad_tokens
from pyml_nlp._text.lexicon import Glossary, Lexicon, Numbers, TermLists
from pyml_nlp._text.spans import Indices, lengths_of, offsets_of
from pyml_nlp._text.tokenizers import Tokenizer

_PART_SIZE = 2**19  # characters or tokens


class Matches(NamedTuple):
    """A row for each candidate. `hits` and `totals` have a column for each length of n-gram."""

    hits: Indices
    totals: Indices
    reference_lengths: Indices


class _Scratch(NamedTuple):
    """An n-gram's name is its first place in the candidate, from 1, or 0 if it has none there.

    Attributes:
        names: That of the n-gram that starts at each token.
        keys: A hash table. The key of an n-gram is its last token and the name of the rest.
        wanted: By name, how often the candidate has an n-gram.
        held: Likewise, the present reference.
        most: Likewise, the reference that has it most often.
    """

    names: Numbers
    name_of_token: Numbers
    keys: Indices
    name_of_key: Numbers
    wanted: Numbers
    held: Numbers
    most: Numbers


@subroutine
def new_scratch(tokens: int, distinct: int, longest: int) -> _Scratch:
    """Make room for `count_rows`, given the tokens of the `longest` candidate."""
    names = longest + 1
    return _Scratch(
        np.empty(tokens, np.int32),
        np.zeros(distinct, np.int32),
        np.empty(16 * names, np.int64),
        np.empty(16 * names, np.int32),
        np.zeros(names, np.int32),
        np.zeros(names, np.int32),
        np.zeros(names, np.int32),
    )


def count_matches(pairs: Pairs, tokenizer: Tokenizer, orders: int) -> Matches:
    """An n-gram matches as often as one reference holds it, and no more."""
    rows = len(pairs.candidates)
    hits, totals = np.zeros((2, rows, orders), np.int64)
    lengths = np.empty(rows, np.int64)
    cuts = _cuts(pairs) if rows > 1 else [0, 1]

    def owner(reference: int) -> int:
        return int(np.searchsorted(pairs.offsets, reference, side="right")) - 1

    def count(part: int) -> None:
        own = slice(cuts[part], cuts[part + 1])
        offsets = pairs.offsets[own.start : own.stop + 1]
        candidates, references = pairs.candidates[own], pairs.references[offsets[0] : offsets[-1]]
        with (
            naming_bad_tokens(candidates, lambda at: f"candidates[{own.start + at}]"),
            naming_bad_tokens(references, lambda at: f"references[{owner(offsets[0] + at)}]"),
        ):
            tokens, starts, distinct = _numbered(candidates + references, pairs.is_text, tokenizer)
        groups = offsets + (len(candidates) - offsets[0])
        longest = int((starts[1 : len(candidates) + 1] - starts[: len(candidates)]).max())
        scratch = new_scratch(len(tokens), distinct, longest)
        count_rows(tokens, starts, groups, scratch, hits[own], totals[own], lengths[own])

    parallel_for(len(cuts) - 1, count, None if tokenizer.is_built_in else 1)
    return Matches(hits, totals, lengths)


def _cuts(pairs: Pairs) -> list[int]:
    """Return where parts of about one size start, and where the last one ends."""
    ends = lengths_of(pairs.references).cumsum()[pairs.offsets[1:] - 1]
    parts = (ends + lengths_of(pairs.candidates).cumsum()) // _PART_SIZE
    return [0, *(np.flatnonzero(parts[1:] != parts[:-1]) + 1).tolist(), len(parts)]


def _numbered(
    sentences: list[Any], is_text: bool, tokenizer: Tokenizer
) -> tuple[Numbers, Indices, int]:
    """Return the tokens as numbers, where each sentence starts, and how many numbers there are."""
    lexicon: Any
    terms: Any
    if is_text and tokenizer.is_built_in:
        lexicon, terms = Lexicon(), tokenizer.spans(sentences)
    else:
        lists = list(map(tokenizer.called, sentences)) if is_text else sentences
        lexicon, terms = Glossary(), TermLists(lists, offsets_of(lengths_of(lists)))
    return lexicon.add(terms), terms.offsets, len(lexicon)


@inlined
def _slot(keys: Pointer, key: int, bits: int) -> int:
    """Return the slot that holds `key`, or else the empty one where it belongs."""
    slot = widened(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
    while min(keys[slot] ^ key, keys[slot]):  # one branch, which is seldom taken
        slot = (slot + 1) & ((1 << bits) - 1)
    return slot  # type: ignore[no-any-return]


@inlined
def _name_tokens(tokens: Pointer, work: Any, start: int, stop: int, first: int, last: int) -> None:
    """The candidate has the tokens from `start` to `stop`, its references `first` to `last`."""
    for at in range(stop - 1, start - 1, -1):
        work.name_of_token[tokens[at]] = at - start + 1
    for at in range(start, stop):
        work.names[at] = work.name_of_token[tokens[at]]
    for at in range(first, last):
        work.names[at] = work.name_of_token[tokens[at]]
    for at in range(start, stop):
        work.name_of_token[tokens[at]] = 0


@inlined
def _name_longer(tokens: Pointer, work: Any, start: int, stop: int, reach: int, bits: int) -> None:
    """Name the candidate's n-grams, whose last token is `reach` behind their first."""
    for slot in range(1 << bits):
        work.keys[slot], work.name_of_key[slot] = 0, 0
    for at in range(start, stop - reach):
        key = widened(work.names[at]) << 32 | tokens[at + reach]
        slot = _slot(work.keys, key, bits)
        if not work.keys[slot]:
            work.keys[slot], work.name_of_key[slot] = key, at - start + 1
        work.names[at] = work.name_of_key[slot]


@kernel
def count_rows(
    numbers: Numbers,
    starts: Indices,
    groups: Indices,
    scratch: _Scratch,
    hits: Indices,
    totals: Indices,
    lengths: Indices,
) -> None:
    """The candidates are the first sentences. `groups` says where each one's references start."""
    tokens, work = advance(numbers, 0), unpacked(scratch)
    for row in range(len(hits)):
        start, stop, first, last = starts[row], starts[row + 1], groups[row], groups[row + 1]
        size, bits, nearest = stop - start, 3, 1 << 60
        while 1 << bits < 8 * size:
            bits += 1
        for other in range(first, last):
            length = starts[other + 1] - starts[other]
            if 2 * abs(length - size) + (length > size) < 2 * abs(nearest - size) + (
                nearest > size
            ):
                nearest = length
        lengths[row] = nearest
        _name_tokens(tokens, work, start, stop, starts[first], starts[last])
        for reach in range(min(size, hits.shape[1])):
            if reach:
                _name_longer(tokens, work, start, stop, reach, bits)
            for at in range(start, stop - reach):
                work.wanted[work.names[at]] += 1
            for other in range(first, last):
                for at in range(starts[other], starts[other + 1] - reach):
                    if reach:
                        key = widened(work.names[at]) << 32 | tokens[at + reach]
                        work.names[at] = work.name_of_key[_slot(work.keys, key, bits)]
                    work.held[work.names[at]] += 1
                for name in range(size + 1):
                    work.most[name], work.held[name] = max(work.most[name], work.held[name]), 0
            matched = 0
            for name in range(size + 1):
                matched += min(work.wanted[name], work.most[name])
                work.wanted[name], work.most[name] = 0, 0
            hits[row, reach], totals[row, reach] = matched, size - reach

"""Candidates with their references, checked against the layouts that would be misread."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_nlp._text.characters import UNSPACED, roles
from pyml_nlp._text.documents import checked, checked_one, listed
from pyml_nlp._text.spans import Indices, lengths_of, offsets_of

_SAMPLE = 50  # candidates by which the layout is judged
MANY_REFERENCES = 4
_UNSEGMENTED = 5  # letters between two spaces, on average; words are shorter in those scripts


class Pairs(NamedTuple):
    """Sentences, all texts or all token lists.

    Attributes:
        references: Those of all candidates, one after another.
        offsets: Where each candidate's start among them, and where the last one's end.
    """

    candidates: list[Any]
    references: list[Any]
    offsets: Indices
    is_text: bool


def paired(candidates: Any, references: Any) -> Pairs:
    if isinstance(candidates, set | frozenset) or isinstance(references, set | frozenset):
        raise InputError("candidates and references are paired in order, so neither can be a set")
    if hasattr(references, "columns") and len(references.columns) > 1:
        references = references.to_numpy()  # a column for each translator
    sentences = list(listed(candidates, "candidates"))
    entries = list(listed(references, "references"))
    if len(entries) != len(sentences):
        raise InputError(
            f"there are {counted(len(sentences), 'candidate')}, but references has the length "
            f"{len(entries):,}. It needs an entry for each candidate, which lists that one's "
            "references. Turn a list for each translator into that with zip(*references)"
        )
    if not sentences:
        raise InputError("there are no candidates")
    is_text = isinstance(sentences[0], str)
    sentences = checked(sentences, is_text, "candidates")
    if is_text:
        groups = _text_groups(entries, sentences)
    else:
        groups = _token_groups(checked(entries, False, "references"), sentences)
    sizes = lengths_of(groups)
    if not sizes.all():
        raise InputError(f"references[{sizes.argmin()}] is empty, but each candidate needs one")
    flat = list(itertools.chain.from_iterable(groups))
    if not set(map(type, flat)) <= ({str} if is_text else {list, tuple}):
        flat = [
            checked_one(reference, is_text, f"references[{index}][{position}]")
            for index, group in enumerate(groups)
            for position, reference in enumerate(group)
        ]
    return Pairs(sentences, flat, offsets_of(sizes), is_text)


def require_spaces(pairs: Pairs) -> None:
    """Refuse texts in which splitting at spaces would leave whole clauses."""
    sample = " ".join(pairs.references[:_SAMPLE]) if pairs.is_text else ""
    if sample.isascii():
        return
    codes = np.frombuffer(sample.encode("utf-32-le", "surrogatepass"), "<u4")
    letters = np.count_nonzero(roles(False)[codes] == UNSPACED)
    if letters >= max(1, _UNSEGMENTED * len(sample.split())):
        raise InputError(
            "the references have no spaces between their words, so whole clauses would count as "
            "tokens. Pass tokenizer='characters' or a function that segments them, or '13a' to "
            "insist"
        )


def _text_groups(entries: list[Any], candidates: list[str]) -> list[Any]:
    groups = [(entry,) if isinstance(entry, str) else entry for entry in entries]
    groups = checked(groups, False, "references")
    sample = groups[:_SAMPLE]
    if (
        max(map(len, sample)) >= MANY_REFERENCES
        and _has_phrase(candidates[:_SAMPLE])
        and all(isinstance(item, str) for group in sample for item in group)
        and not _has_phrase(itertools.chain.from_iterable(sample))
    ):
        raise InputError(
            "the candidates are texts, but references holds lists of single words. Give both as "
            "texts, or both as token lists"
        )
    return groups


def _token_groups(entries: list[Any], candidates: list[Any]) -> list[Any]:
    """An entry lists references if it starts with a sequence that can't be a token."""
    tokens = list(itertools.chain.from_iterable(candidates[:_SAMPLE]))
    if max(map(len, candidates[:_SAMPLE])) == 1 and _has_phrase(tokens):
        raise InputError(
            "each candidate is a list of one text, which would count as a single token. Give the "
            "candidates as plain texts"
        )
    nesting = (list, np.ndarray) + (() if tuple in set(map(type, tokens)) else (tuple,))
    is_nested = [len(entry) > 0 and isinstance(entry[0], nesting) for entry in entries]
    if any(is_nested):
        for index in np.flatnonzero(np.logical_not(is_nested)):
            if entries[index]:
                raise InputError(
                    f"references[{index}] is one list of tokens, but other entries are lists of "
                    "references. Use one form for all"
                )
        return entries
    if _has_phrase(itertools.chain.from_iterable(entries[:_SAMPLE])) and not _has_phrase(tokens):
        raise InputError(
            "the candidates are token lists, but references holds whole texts. Give both as "
            "texts, or both as token lists"
        )
    return [(entry,) for entry in entries]


def _has_phrase(items: Iterable[Any]) -> bool:
    return any(isinstance(item, str) and len(item.split(None, 1)) > 1 for item in items)

"""One sentence of plain text in one call of a kernel, where the calls in between cost most."""

from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_nlp._bleu.formula import score_rows
from pyml_nlp._bleu.matches import count_rows, new_scratch
from pyml_nlp._bleu.pairs import MANY_REFERENCES
from pyml_nlp._text.characters import roles
from pyml_nlp._text.lexicon import SEED, numbered
from pyml_nlp._text.scanning import BYTES_13A, find_spaced
from pyml_nlp._text.spans import LINE_BREAK, SLACK, Bytes, pack_into

_LONGEST = 2**14  # characters


def plain_lines(candidate: Any, references: Any) -> bytes | None:
    """Return the candidate and its few references as lines, if they are ASCII without markup."""
    group = (references,) if isinstance(references, str) else references
    if not isinstance(group, list | tuple) or not 0 < len(group) < MANY_REFERENCES:
        return None
    try:
        text = "\n".join((candidate, *group))
    except TypeError:
        return None
    is_plain = len(text) <= _LONGEST and text.isascii() and "<" not in text and "&" not in text
    return text.encode() if is_plain and text.count("\n") == len(group) else None


def score_lines(lines: bytes, lowercase: bool, orders: int, smoothing: int) -> float:
    """Return the BLEU of `plain_lines`, split by the tokenizer "13a"."""
    return _score(lines, lowercase, orders, smoothing, BYTES_13A, roles(True), SEED)


@kernel
def _score(
    lines: bytes, lower: bool, orders: int, smoothing: int, kinds: Bytes, role_of: Bytes, seed: int
) -> float:
    raw, lengths, count = np.frombuffer(lines, np.uint8), np.zeros(MANY_REFERENCES, np.int64), 1
    for byte in raw:
        lengths[count - 1] += byte != LINE_BREAK
        count += byte == LINE_BREAK
    data, texts = np.empty(len(raw) + 1 + SLACK, np.uint8), np.empty((count, 2), np.int64)
    pack_into(raw, lengths[:count], lower, data, texts)
    edges, starts = np.empty((len(data), 2), np.int64), np.zeros(count + 1, np.int64)
    find_spaced(data, texts, kinds, role_of, edges, starts)
    tokens, distinct = numbered(data, edges[: starts[count]], seed)

    hits, totals = np.zeros((1, orders), np.int64), np.zeros((1, orders), np.int64)
    groups, wanted, result = np.empty(2, np.int64), np.empty(1, np.int64), np.empty(2)
    groups[0], groups[1] = 1, count
    scratch = new_scratch(len(tokens), distinct, starts[1])
    count_rows(tokens, starts, groups, scratch, hits, totals, wanted)
    skips: Any = np.bool_(True)  # for a literal, numba would compile `score_rows` again
    score_rows(hits, totals, wanted, smoothing, skips, result[:1], result[1:])
    return float(result[0])

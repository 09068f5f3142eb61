"""LIBSVM's sparse format: lines of a label and `index:value` pairs."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, whole
from pyml_array.threads import parallel_for
from pyml_data._reading.cells import Grid
from pyml_data._reading.notes import Note, shown
from pyml_data._reading.options import Options
from pyml_data._reading.source import MAX_BYTES

_LARGEST_INDEX = 2**31 - 2
_MOST_DENSE_COLUMNS = 20_000
_MANY_ROWS = 5
_BLOCK_BYTES = 1 << 20
_NUMBER = rb"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_LINE = re.compile(rb"%b(?:[ \t]+qid:\d+)?(?:[ \t]+\d+:%b)*+" % (_NUMBER, _NUMBER))
_CLOCK = re.compile(rb"\d+\s+\d\d?:\d\d")
_COMMENT = re.compile(rb"#[^\r\n]*|\x1a")
_CONTENT = re.compile(rb"(?<![^\r\n])[ \t]*+([^#\r\n\x1a]++)")
_LINE_END = re.compile(rb"\r\n?|\n")
_FEATURE_NAME = re.compile(r"x(0|[1-9][0-9]{0,8})")


class Rows(NamedTuple):
    """Each row's line, label, query (-1 for none) and number of pairs, and all pairs in turn."""

    lines: NDArray[np.int64]
    labels: NDArray[Any]
    queries: NDArray[np.int64]
    sizes: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]

    def error(self, pair: int, problem: str) -> InputError:
        line = self.lines[np.searchsorted(np.cumsum(self.sizes), pair, side="right")]
        return InputError(f"On line {line}, the index {self.indices[pair]} {problem}.")


@dataclass(frozen=True)
class Layout:
    """The arguments of `read_libsvm`."""

    n_features: int | None = None
    zero_based: bool | None = None
    query_id: bool = False
    multilabel: bool = False

    def __post_init__(self) -> None:
        if self.n_features is not None:
            whole(self.n_features, "n_features", 1, _LARGEST_INDEX)
        choice(self.zero_based, "zero_based", (None, True, False))
        flag(self.query_id, "query_id")
        flag(self.multilabel, "multilabel")

    def doubts(self, rows: Rows) -> list[Note]:
        """Point out a single 0 among the indices, which moves the columns of all other rows."""
        if self.zero_based is not None or len(rows.lines) < _MANY_ROWS:
            return []
        if len(zeros := np.flatnonzero(rows.indices == 0)) != 1:
            return []
        problem = "stands nowhere else, but makes all indices count from 0. Pass zero_based"
        return [Note(str(rows.error(int(zeros[0]), problem)), doubtful=True)]

    def arrays(self, rows: Rows) -> tuple[Any, ...]:
        """Return X and y, and the queries if they are wanted."""
        from scipy.sparse import csr_array

        if not len(rows.lines):
            raise InputError("There are no rows: the file is empty.")
        has_zero = rows.indices.min(initial=1) == 0
        if has_zero and self.zero_based is False:
            problem = "comes before the first column. Pass zero_based=True"
            raise rows.error(int(rows.indices.argmin()), problem)
        columns = (rows.indices - (0 if has_zero or self.zero_based else 1)).astype(np.int32)
        width = int(columns.max(initial=0)) + 1
        if self.n_features is not None and width > self.n_features:
            raise rows.error(int(columns.argmax()), f"lies beyond n_features={self.n_features}")
        ends = np.append(0, np.cumsum(rows.sizes)).astype(np.int32)
        X = csr_array((rows.values, columns, ends), (len(rows.sizes), self.n_features or width))
        if not X.has_canonical_format:
            X = X.sorted_indices()
            owners = np.repeat(np.arange(len(rows.sizes)), rows.sizes)
            for pair in np.flatnonzero((np.diff(X.indices) == 0) & (np.diff(owners) == 0))[:1]:
                twice = np.flatnonzero((owners == owners[pair]) & (columns == X.indices[pair]))
                raise rows.error(int(twice[0]), "occurs twice")
        y = rows.labels.tolist() if self.multilabel else rows.labels
        if self.query_id and rows.queries.min() < 0:
            raise InputError(f"Line {rows.lines[rows.queries.argmin()]} has no qid.")
        return (X, y, rows.queries) if self.query_id else (X, y)


def is_libsvm(start: bytes) -> bool:
    top = [found[1].rstrip() for found in islice(_CONTENT.finditer(start, 0, 1 << 24), 5)]
    sound = [*filter(_LINE.fullmatch, top)]  # a faulty line must not make the file one column
    has_pairs = any(b":" in line and not _CLOCK.fullmatch(line) for line in sound)
    return has_pairs and 2 * len(sound) >= len(top)


def libsvm_grid(content: bytes, options: Options, notes: list[Note]) -> Grid:
    """Return every cell, in the columns `label`, `qid` if there is one, `x1`, `x2` and so on."""
    rows = parse(content)
    # A later file need not mention the last columns of the training file.
    expected = [int(m[1]) for m in map(_FEATURE_NAME.fullmatch, options.expected_names) if m]
    first = min([int(rows.indices.min(initial=1)), *expected])
    end = max([int(rows.indices.max(initial=1)), *expected]) + 1
    size, way_out = 8 * end * len(rows.lines), "Read it in Python with read_libsvm."
    if end > _MOST_DENSE_COLUMNS or size > MAX_BYTES:
        raise InputError(
            f"This LIBSVM file has {len(rows.lines):,} rows of {end - first:,} columns, which is "
            f"too many to write out its zeros. {way_out}"
        )
    require_memory(2 * size, "writing out the zeros of this LIBSVM file", way_out)
    cells = Layout(end, zero_based=True).arrays(rows)[0].toarray(order="F")
    is_whole = (rows.labels % 1 == 0).all() and np.abs(rows.labels).max() < 2**53
    columns = {"label": rows.labels.astype(np.int64) if is_whole else rows.labels}
    if rows.queries.max() >= 0:
        columns["qid"] = np.where(rows.queries < 0, np.nan, rows.queries)
    columns |= {f"x{index}": cells[:, index] for index in range(first, end)}
    notes.append(Note("Read as LIBSVM's format: 'label', and 'x1' for index 1 and so on."))
    arrays = [pa.chunked_array([values]) for values in columns.values()]
    return Grid(list(columns), arrays, lambda row: f"line {rows.lines[row]}")


def parse(content: bytes, multilabel: bool = False, lines_before: int = 0) -> Rows:
    """Take whole lines apart, on several threads."""
    blocks = list(_blocks(content, lines_before))
    parts: list[Any] = [None] * len(blocks)

    def work(index: int) -> None:
        start, end, line = blocks[index]
        parts[index] = _parse_block(content[start:end], line, multilabel)

    parallel_for(len(blocks), work)
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def _blocks(content: bytes, lines_before: int) -> Iterator[tuple[int, int, int]]:
    start, line = 0, lines_before + 1
    while found := _LINE_END.search(content, start + _BLOCK_BYTES):
        yield start, found.end(), line
        line += content.count(found[0][-1:], start, found.end())
        start = found.end()
    yield start, len(content), line


def _parse_block(block: bytes, first_line: int, multilabel: bool) -> Rows:
    text = _COMMENT.sub(b"", block) if b"#" in block or b"\x1a" in block else block
    lines = pc.ascii_trim_whitespace(pa.array(text.splitlines(), pa.large_string()))
    used = np.flatnonzero(np.asarray(pc.binary_length(lines)))
    split = pc.ascii_split_whitespace(lines.take(used))
    tokens, starts = split.flatten(), np.asarray(split.offsets, np.int64)
    fields = pc.split_pattern(tokens, ":")
    parts, places = fields.flatten(), np.asarray(fields.offsets, np.int64)
    widths = np.diff(places)
    owners = np.repeat(np.arange(len(used)), np.diff(starts))

    def fault(token: Any, problem: str) -> InputError:
        line = first_line + used[owners[token]]
        return InputError(f"On line {line}, {shown(tokens[token].as_py())} {problem}.")

    def numbers(chosen: NDArray[Any], field: int, kind: Any, problem: str) -> NDArray[Any]:
        cells = parts.take(places[chosen] + field)
        if (values := _cast(cells, kind)) is None:
            raise fault(chosen[_first_misfit(cells, kind)], problem)
        return values

    is_label = np.zeros(len(widths), bool)
    is_label[starts[:-1]] = widths[starts[:-1]] == 1 if multilabel else True
    for token in np.flatnonzero(widths != 2 - is_label)[:1]:
        problem = "is no pair of index:value"
        raise fault(token, "is no label, which comes first" if is_label[token] else problem)
    pairs, queries = np.flatnonzero(~is_label), np.full(len(used), -1)
    if b"qid" in text:
        is_query = np.asarray(pc.equal(parts.take(places[pairs]), "qid"))
        problem = "has no whole number from 0 as its query"
        queries[owners[pairs[is_query]]] = numbers(pairs[is_query], 1, pa.int64(), problem)
        pairs = pairs[~is_query]

    labelled = np.flatnonzero(is_label)
    if multilabel:
        labels = np.fromiter(((),) * len(used), object, len(used))
        for token, cell in zip(labelled, tokens.take(labelled).to_pylist(), strict=True):
            if (own := _label_list(cell)) is None:
                raise fault(token, "is no list of labels such as 1,3")
            labels[owners[token]] = own
    else:
        problem = "is no number. For labels such as 1,3, pass multilabel=True to read_libsvm"
        labels = numbers(labelled, 0, pa.float64(), problem)
    indices = numbers(pairs, 0, pa.int64(), "has no whole number from 0 as its index")
    if indices.max(initial=0) > _LARGEST_INDEX:
        raise fault(pairs[indices.argmax()], f"has an index above {_LARGEST_INDEX:,}")
    values = numbers(pairs, 1, pa.float64(), "has no finite number, with a point, as its value")
    sizes = np.bincount(owners[pairs], minlength=len(used))
    return Rows(first_line + used, labels, queries, sizes, indices, values)


def _cast(cells: Any, kind: Any) -> NDArray[Any] | None:
    try:
        values = np.asarray(cells.cast(kind))
    except pa.ArrowInvalid:
        return None
    return values if (values >= 0 if kind == pa.int64() else np.isfinite(values)).all() else None


def _first_misfit(cells: Any, kind: Any) -> int:
    """Arrow doesn't say where a cast failed, so halve the cells until one is left."""
    return bisect_left(range(len(cells)), True, key=lambda n: _cast(cells[: n + 1], kind) is None)


def _label_list(cell: str) -> tuple[float, ...] | None:
    try:
        labels = tuple(sorted(map(float, cell.split(","))))
    except ValueError:
        return None
    return labels if all(map(math.isfinite, labels)) else None

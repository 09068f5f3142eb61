"""Coding a table that has free text: a bag of words for each such column, beside the others."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.memory import require_memory
from pyml_array.schema import Column, Columns, Kind, Record, Schema, read_columns, require
from pyml_easy._preparing.free_text import repeated_texts

Form = Literal["sparse", "dense", "columns"]  # what the estimator takes

_MOST_SPARSE_WORDS = 20_000
_DENSE_WORDS = (300, 2000)
_CELL_BUDGET = 2**24  # within that range
_WORDS_PER_LABEL = 4


@register("easy.TextSchema")
@dataclass(frozen=True, eq=False)
class TextSchema(Record):
    """Like `Schema`. The text columns come last, and are read as categories.

    Attributes:
        others: The schema of the other columns, if there are any.
        bags: A fitted `BagOfWords` for each text column, by name.
        labels: For each text column, the texts that repeat as labels do. Each gets a flag beside
            the words, since "North Oak Store" is more than its parts.
    """

    others: Schema | None
    bags: dict[str, Any]
    labels: dict[str, Any]
    form: Form

    def __post_init__(self) -> None:
        from pyml_nlp import BagOfWords

        require(
            isinstance(self.others, Schema | None)
            and self.form in get_args(Form)
            and len(self.bags) > 0
            and all(isinstance(name, str) and name not in self._other_kinds for name in self.bags)
            and all(isinstance(bag, BagOfWords) for bag in self.bags.values())
            and all(hasattr(bag, "vocabulary_") for bag in self.bags.values())
            and list(self.labels) == list(self.bags)
            and all(isinstance(text, str) for own in self.labels.values() for text in own),
            "the text columns",
        )

    @classmethod
    def learn(cls, columns: Sequence[Column], texts: Collection[str], form: Form) -> Self:
        """Learn from `columns`, which must hold the training rows and no others."""
        rows, others = len(columns[0].values), columns[: -len(texts)]
        size = int(np.clip(_CELL_BUDGET // rows // len(texts), *_DENSE_WORDS))
        size = _MOST_SPARSE_WORDS if form == "sparse" else size
        kind = "binary" if form == "columns" else "tfidf"
        bags = {column.name: _learn_bag(column, kind, size) for column in columns[len(others) :]}
        labels = {
            column.name: [
                str(column.labels[code])
                for code in repeated_texts(column)[0][: size // _WORDS_PER_LABEL]
            ]
            for column in columns[len(others) :]
        }
        return cls(Schema.learn(others, form == "columns") if others else None, bags, labels, form)

    @property
    def kinds(self) -> dict[str, Kind]:
        return self._other_kinds | dict.fromkeys(self.bags, "category")

    @property
    def owners(self) -> list[str]:
        """For the form "columns", the input that each coded column comes from."""
        return [*self._other_kinds, *(name for name in self.bags for _ in self._flag_names(name))]

    def read(self, frame: object) -> list[Column]:
        """Find the columns by name. A new text is no unseen label, so it causes no warning."""
        columns = read_columns(frame, self.kinds)
        if self.others is not None and not isinstance(frame, Columns):
            self.others.warn_of_unseen(columns[: -len(self.bags)])
        return columns

    def code(self, columns: Sequence[Column]) -> Any:
        """Return the estimator's input."""
        from scipy.sparse import csr_array, hstack

        others, texts = columns[: -len(self.bags)], columns[-len(self.bags) :]
        blocks = [
            _text_rows(bag, self.labels[name], column)
            for (name, bag), column in zip(self.bags.items(), texts, strict=True)
        ]
        if self.form != "sparse":
            rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
            job = f"coding {rows:,} texts as {width:,} numbers each"
            require_memory(8 * rows * width, job, "Use fewer rows, or --model linear or mlp.")
        if self.form == "columns":
            return Columns([*others, *self._word_columns(blocks)])
        if self.others is not None:
            blocks.insert(0, csr_array(self.others.dense(others)))
        matrix = csr_array(hstack(blocks, format="csr", dtype=np.float32))
        return matrix if self.form == "sparse" else matrix.toarray()

    @property
    def _other_kinds(self) -> dict[str, Kind]:
        return {} if self.others is None else self.others.kinds

    def _flag_names(self, owner: str) -> list[str]:
        words = [f'{owner} has "{word}"' for word in self.bags[owner].vocabulary_]
        return words + [f'{owner} is "{label}"' for label in self.labels[owner]]

    def _word_columns(self, blocks: Sequence[Any]) -> list[Column]:
        columns, taken = [], set(self._other_kinds)
        for owner, block in zip(self.bags, blocks, strict=True):
            flags = block.astype(np.float64).toarray(order="F").T
            for name, values in zip(self._flag_names(owner), flags, strict=True):
                while name in taken:
                    name += "'"
                columns.append(Column(name, "number", values))
        return columns


def _distinct_texts(column: Column) -> tuple[list[str], NDArray[np.intp]]:
    """Return the texts that these rows hold, and each row's place among them. A gap is empty."""
    codes, places = np.unique(np.nan_to_num(column.values, nan=-1), return_inverse=True)
    return [str(column.labels[int(code)]) if code >= 0 else "" for code in codes], places


def _learn_bag(column: Column, kind: str, size: int) -> Any:
    from pyml_nlp import BagOfWords

    texts = _distinct_texts(column)[0]
    for least in 2, 1:  # a word of one text says little about others, unless all are such
        bag = BagOfWords(kind, min_df=least, max_features=size, sublinear_tf=kind == "tfidf")
        with suppress(InputError):
            return bag.fit(texts)
    raise InputError(f"the text column {column.name!r} has no word in the training rows. Drop it")


def _text_rows(bag: Any, labels: Sequence[str], column: Column) -> Any:
    from scipy.sparse import hstack

    from pyml_nlp import BagOfWords

    texts, places = _distinct_texts(column)
    rows = bag.transform(texts)
    if labels:
        flags = BagOfWords(vocabulary=labels).transform(iter([text]) for text in texts)
        rows = hstack([rows, flags], format="csr")
    return rows[places]

"""Where a model goes wrong: the confusion matrix, or the residuals."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.errors import counted
from pyml_data import plot_residuals, plot_roc
from pyml_easy._assessing.answers import Answers, ClassAnswers, NumberAnswers
from pyml_easy._report.blocks import Block, Cell, Pictures, Table, Text, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES, _MOST_MIXUPS = 30, 20
_MOST_OUTPUTS, _WORST_ROWS = 6, 5


def mistakes(answers: Answers) -> list[Block]:
    if isinstance(answers, ClassAnswers):
        is_small = len(answers.names) <= _MOST_CLASSES
        return [*(_confusion(answers) if is_small else _mixups(answers)), *_roc(answers)]
    if not isinstance(answers, NumberAnswers):
        return []
    blocks: list[Block] = [
        Text(
            "A residual is the true value less the prediction. With a good model they lie evenly "
            "about zero. A slope shows a bias, and a funnel where the model is less sure."
        )
    ]
    for place, name in enumerate(answers.names[:_MOST_OUTPUTS]):
        if len(answers.names) > 1:
            blocks.append(Text(f"Output {place + 1} of {len(answers.names):,}: {name}"))
        blocks += _residuals(answers.truth[:, place], answers.predicted[:, place], answers.places)
    return blocks


def _confusion(answers: ClassAnswers) -> list[Block]:
    size, names = len(answers.names), list(map(str, answers.names))
    counts = np.bincount(answers.truth * size + answers.predicted, minlength=size**2)
    rows: list[list[str | Cell]] = [["true \\ answered", *names]]
    for true, row in enumerate(counts.reshape(size, size).tolist()):
        cells = (
            Cell(f"{count:,}", "hit" if given == true else "miss", count / max(1, sum(row)))
            for given, count in enumerate(row)
        )
        rows.append([names[true], *cells])
    words = (
        "Each line counts the test rows of one true class by their answers. Blue ones are right."
    )
    return [Text(words), Table(rows)]


def _mixups(answers: ClassAnswers) -> list[Block]:
    wrong = np.column_stack([answers.truth, answers.predicted])[answers.truth != answers.predicted]
    if not len(wrong):
        return [Text("Every answer is right.")]
    pairs, counts = np.unique(wrong, axis=0, return_counts=True)
    rows = [
        (*(str(answers.names[code]) for code in pairs[at]), f"{counts[at]:,}")
        for at in np.argsort(-counts, kind="stable")[:_MOST_MIXUPS]
    ]
    words = f"With {len(answers.names):,} classes, only the commonest mix-ups are shown."
    return [Text(words), Table([("true", "answered", "rows"), *rows], words=(0, 1))]


def _roc(answers: ClassAnswers) -> list[Block]:
    if not answers.has_roc_curve or answers.probabilities is None:
        return []
    scores = answers.probabilities[:, 1]
    words = (
        f"Answering {answers.names[1]!r} from a lower probability finds more of those rows (up), "
        "and raises more false alarms (right). The dashed line is guessing."
    )
    curve = picture(lambda ax: plot_roc(answers.truth, scores, ax=ax))
    return [Text(words), Pictures({"The ROC curve": curve})]


def _residuals(truth: Any, predicted: Any, places: Any) -> list[Block]:
    residuals = truth - predicted
    pictures: dict[str, Callable[[Axes], object]] = {
        "Residuals against predictions": lambda ax: plot_residuals(truth, predicted, ax=ax),
        "A histogram of the residuals": partial(_histogram, residuals),
    }
    rows = [
        (f"{places[at] + 1:,}", *_alike(float(truth[at]), float(predicted[at])))
        for at in np.argsort(-np.abs(residuals), kind="stable")[:_WORST_ROWS]
    ]
    return [
        Pictures({name: picture(draw) for name, draw in pictures.items()}),
        Text(
            f"The {counted(len(rows), 'row')} with the largest errors, counting from 1 below the "
            "header. Check them for typing mistakes."
        ),
        Table([("row", "true", "predicted", "residual"), *rows]),
    ]


def _alike(truth: float, predicted: float) -> list[str]:
    """Return both and the residual, to the place at which that has four digits.

    >>> _alike(1e9, 1e9 - 2.5)
    ['1,000,000,000.000', '999,999,997.500', '2.500']
    """
    size = abs(truth - predicted) or abs(truth) or 1
    places = max(0, 3 - int(np.floor(np.log10(size))))
    style = f",.{places}f" if places < 10 and size < 1e15 else ".6g"
    return [format(value, style) for value in (truth, predicted, truth - predicted)]


def _histogram(residuals: Any, ax: "Axes") -> None:
    """A few wild rows would squeeze all others into one bar, so they are left off."""
    sizes = np.abs(residuals)
    reach = float(min(sizes.max(), 3 * np.quantile(sizes, 0.9)) or sizes.max() or 1)
    bins = 2 * int(np.clip(np.sqrt(len(residuals)), 4, 20)) + 1
    ax.hist(residuals, bins, range=(-reach, reach))
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel="Residual (true - predicted)", ylabel="Rows")
    if beyond := int(np.sum(sizes > reach)):
        ax.set_title(f"and {counted(beyond, 'row')} further out", loc="right", size="small")

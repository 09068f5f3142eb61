"""What a page is made of. All text in these is plain, and the template escapes it."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 60
_INCHES, _DOTS_PER_INCH = (4.4, 3.6), 200


@dataclass(frozen=True)
class Cell:
    """A table's cell that is more than text.

    Attributes:
        style: "hit" or "miss" shades it by `amount`, from 0 to 1, and "bar" draws a bar so long.
            "depth" indents it by so many steps.
    """

    text: str
    style: str
    amount: float


@dataclass(frozen=True)
class Table:
    """The first row is the header. Cells are figures, but for those in the columns `words`."""

    kind: ClassVar[str] = "table"
    rows: Sequence[Sequence[str | Cell]]
    words: tuple[int, ...] = (0,)
    most: int = _MOST_ROWS


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    items: Sequence[str]


@dataclass(frozen=True)
class Pictures:
    """Each is a PNG file in base 64, by its description."""

    kind: ClassVar[str] = "pictures"
    pictures: dict[str, str]


Block = Table | Text | Items | Pictures


@dataclass(frozen=True)
class Chapter:
    """All about one target."""

    title: str
    verdict: str
    cautions: list[str]
    sections: dict[str, list[Block]] = field(default_factory=dict)


def picture(draw: Callable[["Axes"], object]) -> str:
    """Draw without pyplot, which would open a window or leave a figure in a notebook."""
    from matplotlib.figure import Figure

    figure, file = Figure(_INCHES, _DOTS_PER_INCH, layout="constrained"), io.BytesIO()
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(nbins=5)
    draw(ax)
    figure.savefig(file, format="png", dpi="figure", metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()

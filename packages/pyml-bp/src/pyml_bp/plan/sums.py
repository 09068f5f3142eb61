"""All that is added up over a batch: the gradient, and any counts that an optimizer wants."""

import functools
import operator

from pyml_array.formula import Expr, as_expr, equal, leaf, leaves, where
from pyml_bp._weights import WeightLayout
from pyml_bp.lumps._base import Weight
from pyml_bp.plan.operations import ARENA, BATCH_ROWS, GRADIENT, PASS, TOTAL, Buffer, Shape, View
from pyml_bp.plan.recorder import Recorder


class Sums:
    """Lays out the `GRADIENT` region, to which each stripe writes its share.

    Attributes:
        layout: The places of the weights' gradients. Counts come after them.
        size: The length of the region.
        uses: For a weight whose rows are not all used equally, where their counts lie.
        cost: Where the batch's summed cost lies, if it is wanted.
        put_off: The gradients that the update works out itself, which spares them a pass.
    """

    def __init__(self, trained: tuple[Weight, ...], stripes: int, accumulates: bool) -> None:
        self.layout = WeightLayout(trained)
        self.size = self.layout.size
        self.uses: dict[Weight, Buffer] = {}
        self.cost: Buffer | None = None
        self._stripes, self._accumulates = stripes, accumulates
        self.put_off: dict[Weight, Expr] = {}

    def take(self, recorder: Recorder, weight: Weight, gradient: Expr) -> None:
        """Write this stripe's share of a gradient, unless it is all, and only combines products."""
        operands = [node.label for node in leaves([gradient]) if node is not BATCH_ROWS]
        is_light = all(
            isinstance(each, Buffer)
            and each.region == ARENA
            and each.shape in (weight.shape, (1, 1))
            for each in operands
        )
        is_all = self._stripes == 1 and not self._accumulates
        if is_all and is_light and gradient.args and min(weight.shape) > 1:
            self.put_off[weight] = gradient
        else:
            recorder.deliver(gradient, self.layout.buffer(weight, GRADIENT))

    def count(self, recorder: Recorder, value: Expr, rows: int) -> Buffer:
        """Make room for a column, and write this stripe's share of it."""
        place = Buffer((rows, 1), GRADIENT, self.size, 1)
        self.size += WeightLayout.padded(place.shape)
        recorder.deliver(value, place)
        return place

    def accumulate(self, recorder: Recorder) -> None:
        """Add all stripes' shares to the total, which the first pass starts afresh."""
        total = Buffer((1, self.size), TOTAL)
        so_far = where(equal(PASS, 0), 0, leaf(total))
        recorder.write([total], [as_expr(so_far + self._of_pass(total.shape, 0))])

    def whole(self, shape: Shape, offset: int) -> Expr:
        """Return the whole batch's sum of what lies at `offset`."""
        if self._accumulates:
            return leaf(Buffer(shape, TOTAL, offset, shape[1]))
        return self._of_pass(shape, offset)

    def _of_pass(self, shape: Shape, offset: int) -> Expr:
        own = Buffer(shape, GRADIENT, offset, shape[1])
        shares = (leaf(View(own, shape, stripe=stripe)) for stripe in range(self._stripes))
        return functools.reduce(operator.add, shares)

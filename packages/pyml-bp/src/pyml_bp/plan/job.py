"""What a plan is for."""

from dataclasses import dataclass, replace

from pyml_bp.lumps._base import Lump, Weight, ancestry
from pyml_bp.plan.steps import Span
from pyml_opt.updates import Treatment, Update

COST = "cost"  # the result that holds each row's loss


@dataclass(frozen=True)
class Job:
    """Equal jobs share a plan.

    Attributes:
        results: The lumps to emit, each with a name.
        loss: Emitted as `COST`, summed over its columns.
        trained: The weights by which the batch's mean cost is differentiated, in the order in
            which gradients and slots are laid out.
        update: What is done with the gradient, but for the values of its settings. Without one,
            the gradient is left in `TOTAL`.
        treatments: What the update does to each of `trained`.
        scheduled: Whether the update's settings change from step to step.
        training: Whether noise is on, and batches are normalised by their own statistics.
        learning: Whether running statistics are revised.
        frozen: The statistics that are neither revised nor passed over for a batch's own.
        sparse: The names of the inputs that are sparse.
        spans: The sequences on each time axis.
        carries: Whether those come in pieces, each in the same row of its pass as the one before.
    """

    results: tuple[tuple[str, Lump], ...] = ()
    loss: Lump | None = None
    trained: tuple[Weight, ...] = ()
    update: Update | None = None
    treatments: tuple[Treatment, ...] = ()
    scheduled: bool = False
    training: bool = False
    learning: bool = False
    frozen: frozenset[Weight] = frozenset()
    sparse: frozenset[str] = frozenset()
    spans: tuple[Span, ...] = ()
    carries: bool = False

    def reading(self, sparse: frozenset[str]) -> "Job":
        """Return this job for when the inputs named in `sparse` are sparse."""
        return self if sparse == self.sparse else replace(self, sparse=sparse)

    def lumps(self) -> list[Lump]:
        """Return every lump that the job computes, inputs first, beginning with the loss's."""
        first = [] if self.loss is None else ancestry([self.loss])
        return [*dict.fromkeys([*first, *ancestry(lump for _, lump in self.results)])]

"""The settings of learning: where the model's statistics come from, and sparsity."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from pyml_array import register
from pyml_array.parameters import choice, flag, real, whole
from pyml_array.schema import Record
from pyml_bp.lumps._base import MAX_NUMBERED
from pyml_opt import Run

Sampling: TypeAlias = Literal["off", "half", "on"]
_MOST_SWEEPS = 100  # each is written out in the plan


@dataclass(frozen=True, kw_only=True)
class Chain(Record):
    """What both methods share."""

    n_gibbs: int = 1
    visible_sampling: Sampling = "off"
    hidden_sampling: Sampling = "half"

    def __post_init__(self) -> None:
        whole(self.n_gibbs, "n_gibbs", 1, _MOST_SWEEPS)
        for name in ("visible_sampling", "hidden_sampling"):
            choice(getattr(self, name), name, ("off", "half", "on"))


@register("bp.CD")
@dataclass(frozen=True)
class CD(Chain):
    """Contrastive divergence: a short chain starts from each instance.

    Args:
        n_gibbs: The number of sweeps, up to 100.
        visible_sampling: "off" uses means throughout. "half" drives the chain with samples, and
            takes statistics from means. "on" takes those from samples too.
        hidden_sampling: Likewise.
    """

    n_gibbs: int = 1


@register("bp.PCD")
@dataclass(frozen=True)
class PCD(Chain):
    """Persistent contrastive divergence: `n_particles` chains start at zero, and never restart.

    The other settings are those of `CD`. Without visible sampling it would be no Gibbs chain.
    """

    n_particles: int = 100
    _: KW_ONLY
    visible_sampling: Sampling = "on"

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.n_particles, "n_particles", 1, MAX_NUMBERED)


@register("bp.Sparsity")
@dataclass(frozen=True)
class Sparsity(Record):
    """Pulls the mean of a chunk's units over the data towards `target`.

    Args:
        cost: The gradient gains this times the running statistic.
        damping: The share of that statistic which each batch leaves.
        chunk: Its name. By default every hidden chunk.
        cloud: The name of the cloud whose weights are pulled. By default all of the chunk's.
        exact: Average the product of the cloud's other end and the excess over `target`. By
            default the two are averaged apart, which takes no matrix product.
    """

    target: float
    cost: float
    damping: float
    _: KW_ONLY
    chunk: str | None = None
    cloud: str | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        real(self.target, "the sparsity's target", 0)
        real(self.cost, "the sparsity's cost", 0)
        real(self.damping, "the sparsity's damping", 0, 1)
        flag(self.exact, "exact")


@register("bp.MachineRun")
@dataclass(eq=False)
class MachineRun(Run):
    """A run that also knows how its machine learnt, so that it can go on in the same way."""

    method: Chain | None = None
    sparsity: Sequence[Sparsity] = ()

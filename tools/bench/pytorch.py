"""The training loop that PyTorch's contenders share."""

from collections.abc import Callable, Iterable
from typing import Any

_WARM_UP_STEPS = 3  # as PyTorch's manual has them before a capture


def train(
    parameters: Iterable[Any],
    loss: Callable[[Any], Any],
    rows: int,
    batch: int,
    epochs: int,
    captures: bool = False,
) -> None:
    """Run fused Adam on `loss` of each batch's row numbers. `captures` makes a step one graph."""
    import torch

    parameters = list(parameters)
    optimizer = torch.optim.Adam(parameters, fused=True, capturable=captures)
    orders = (torch.randperm(rows, device=parameters[0].device) for _ in range(epochs))
    batches = (each for order in orders for each in order.split(batch))

    def step(numbers: Any) -> None:
        optimizer.zero_grad()
        loss(numbers).backward()
        optimizer.step()

    if not captures:
        for numbers in batches:
            step(numbers)
    else:
        (side := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UP_STEPS):
                step(fixed := next(batches).clone())
        torch.cuda.synchronize()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
            step(fixed)
        for numbers in batches:
            fixed.copy_(numbers)
            graph.replay()
    if parameters[0].is_cuda:
        torch.cuda.synchronize()


def set_precision(precision: str) -> None:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"

"""Computing formulas into arrays on the GPU, in one kernel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyml_array.cuda.code import BLOCK, THREAD, THREADS, Code, Term, cast, module_text
from pyml_array.cuda.device import require_gpu
from pyml_array.formula import Expr, Value, leaves

_MOST_BLOCKS = 2048


class GpuPass:
    """One group of an `Assignment`."""

    def __init__(
        self,
        targets: Sequence[Any],
        formulas: Sequence[Expr],
        arrays: Mapping[Expr, Any],
        numbers: Sequence[Expr],
    ) -> None:
        self._gpu, self._targets, self._arrays = require_gpu(), targets, arrays
        self._operands = [node for node in leaves(formulas) if node not in numbers]
        code, count = Code(), len(self._operands)
        pointers = [Term(f"array{index}") for index in range(count + len(targets))]
        values = {node: Term(f"number{index}") for index, node in enumerate(numbers)}
        parameters = [f"real {each.text}" for each in values.values()]
        parameters += [f"real* {each.text}" for each in pointers]
        first = cast("long long", BLOCK) * THREADS + THREAD
        with code.loop(first, Term("size"), _MOST_BLOCKS * THREADS, kind="long long") as i:
            values |= {node: code.let(pointers[k][i]) for k, node in enumerate(self._operands)}
            for target, value in zip(pointers[count:], code.formula(formulas, values), strict=True):
                code.set(target[i], value)
        kernel = code.kernel("assign", [*parameters, "long long size"])
        (self._kernel,) = self._gpu.kernels(module_text([kernel], targets[0].dtype), ["assign"])

    def __call__(self, numbers: Sequence[float], arrays: Mapping[Expr, Value]) -> None:
        gpu, like, known = self._gpu, self._targets[0], {**self._arrays, **arrays}
        operands = [self._fitted(known[node], like) for node in self._operands]
        addresses = (np.uint64(gpu.address(each)) for each in (*operands, *self._targets))
        values = np.array([float(each) for each in numbers], like.dtype)
        blocks = min(_MOST_BLOCKS, math.ceil(like.size / THREADS))
        self._kernel(blocks, (*values, *addresses, np.int64(like.size)))

    def _fitted(self, values: Any, like: Any) -> Any:
        values = self._gpu.array(values)
        if (values.shape, values.dtype) == (like.shape, like.dtype):
            return values
        (repeated := self._gpu.zeros(like.shape, like.dtype))[...] = values
        return repeated

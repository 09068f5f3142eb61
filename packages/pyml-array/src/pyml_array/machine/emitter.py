"""LLVM instructions for vectors and for the formulas on them."""

from collections.abc import Iterable, Mapping
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from pyml_array.formula import Expr, walk
from pyml_array.machine._elementary import EXPANSIONS

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_REAL_OPERATORS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "neg": "fneg"}
_REAL_FUNCTIONS = {"abs": "fabs", "sqrt": "sqrt", "rint": "rint", "floor": "floor"}
_COMPARISONS = {"lt": "<", "le": "<=", "equal": "=="}


class Emitter:
    """Writes instructions on vectors of `lanes` floats of `bits` bits each."""

    def __init__(self, builder: Any, bits: int, lanes: int) -> None:
        self.builder, self.bits, self.lanes = builder, bits, lanes
        self.scalar = ir.FloatType() if bits == 32 else ir.DoubleType()
        self.real = self.vector(self.scalar)
        self.zero = ir.Constant(self.real, None)

    def vector(self, element: Any) -> Any:
        return ir.VectorType(element, self.lanes)

    def splat(self, scalar: Any) -> Any:
        """Return a vector with `scalar` in every lane."""
        blank = ir.Constant(self.vector(scalar.type), ir.Undefined)
        first = self.builder.insert_element(blank, scalar, I32(0))
        return self.builder.shuffle_vector(first, blank, ir.Constant(self.vector(I32), None))

    def lane_numbers(self) -> Any:
        return ir.Constant(self.vector(I32), list(range(self.lanes)))

    def first_lanes(self, count: Any) -> Any:
        """Return the mask of the lanes below `count`, a 64-bit integer of small magnitude."""
        limit = self.splat(self.builder.trunc(count, I32))
        return self.builder.icmp_signed("<", self.lane_numbers(), limit)

    def load(self, pointer: Any, mask: Any = None) -> Any:
        """Load a vector. Lanes outside `mask` are zero, and their memory is not touched."""
        pointer = self.builder.bitcast(pointer, self.real.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=self.bits // 8)
        return self.call("masked.load", pointer, I32(self.bits // 8), mask, self.zero, tail=".p0")

    def store(self, pointer: Any, value: Any, mask: Any = None) -> None:
        pointer = self.builder.bitcast(pointer, self.real.as_pointer())
        if mask is None:
            self.builder.store(value, pointer, align=self.bits // 8)
        else:
            args = value, pointer, I32(self.bits // 8), mask
            self.call("masked.store", *args, returns=ir.VoidType(), tail=".p0")

    def call(self, name: str, *args: Any, returns: Any = None, tail: str = "") -> Any:
        """Call the version of an LLVM intrinsic for this vector type."""
        signature = ir.FunctionType(returns or self.real, [arg.type for arg in args])
        full_name = f"llvm.{name}.v{self.lanes}f{self.bits}{tail}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return self.builder.call(function, args)

    def formula(self, roots: Iterable[Expr], inputs: Mapping[Expr, Any]) -> list[Any]:
        """Compute expressions, given a vector for each leaf."""
        values = dict(inputs)

        def compute(root: Expr) -> Any:
            for node in walk([root], values):
                if node in values:
                    continue
                if node.op in EXPANSIONS:
                    values[node] = compute(EXPANSIONS[node.op](*node.args, self.bits))
                else:
                    values[node] = self._operation(node, [values[arg] for arg in node.args])
            return values[root]

        return [compute(root) for root in roots]

    def _operation(self, node: Expr, args: list[Any]) -> Any:
        builder, op = self.builder, node.op
        on_reals = bool(node.args) and node.args[0].kind == "real"
        if op == "constant":
            element = {"real": self.scalar, "bits": I32, "truth": I1}[node.kind]
            return self.splat(element(node.label))
        if op == "where":
            return builder.select(*args)
        if op in _COMPARISONS:
            compare = builder.fcmp_ordered if on_reals else builder.icmp_unsigned
            return compare(_COMPARISONS[op], *args)
        if op == "to_real":
            return builder.sitofp(*args, self.real)
        if op == "to_bits":
            return builder.fptosi(*args, self.vector(I32))
        if not on_reals:
            return getattr(builder, "lshr" if op == "rshift" else op)(*args)
        if op in _REAL_OPERATORS:
            # Fused multiply-adds only: reordering would undo exp's and log's rounding steps.
            return getattr(builder, _REAL_OPERATORS[op])(*args, flags=["contract"])
        if op in _REAL_FUNCTIONS:
            return self.call(_REAL_FUNCTIONS[op], *args)
        return {"power_of_two": self._power_of_two, "exponent": self._exponent}[op](*args)

    def _power_of_two(self, n: Any) -> Any:
        integer, digits, bias = self._encoding()
        # Adding 2**digits leaves the whole number in the lowest bits, with no conversion.
        shifted = self.builder.fadd(n, self.splat(self.scalar(2.0**digits + bias)))
        raw = self.builder.bitcast(shifted, self.vector(integer))
        return self.builder.bitcast(self.builder.shl(raw, self.splat(integer(digits))), self.real)

    def _exponent(self, x: Any) -> Any:
        integer, digits, bias = self._encoding()
        raw = self.builder.bitcast(x, self.vector(integer))
        field = self.builder.lshr(raw, self.splat(integer(digits)))
        return self.builder.sitofp(self.builder.sub(field, self.splat(integer(bias))), self.real)

    def _encoding(self) -> tuple[Any, int, int]:
        """Return the integer type of the same size, the mantissa's bits and the exponent's bias."""
        return (I32, 23, 127) if self.bits == 32 else (I64, 52, 1023)

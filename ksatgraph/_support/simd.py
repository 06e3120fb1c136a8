"""Machine instructions that Numba does not expose: bit counting and extraction, prefetching, and vectors.

LLVM lowers them to whatever Numba's target has, which ``NUMBA_CPU_FEATURES`` may make less than the processor's.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

from ksatgraph._support.jit import helper

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")

LANE_BITS = 3 if "+avx512f" in _FEATURES else 2
LANES = 2**LANE_BITS

_DOUBLES, _FLOATS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.FloatType(), 4)
_ZEROS = ir.Constant(_DOUBLES, None)


class _VectorType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name=name)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES if kind.name == "Vector" else _FLOATS)


_VECTOR, _QUAD = _VectorType("Vector"), _VectorType("Quad")


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _instruction(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """A function for kernels whose body is ``emit(builder, *values)``. A type of None accepts any argument."""

    def typed(*actual: Any) -> tuple[Any, Callable[..., Any]]:
        signature = result(*(wanted or given for wanted, given in zip(arguments, actual, strict=True)))

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *unpacked)

        return signature, generate

    # Numba reads the number of arguments off the function's own signature.
    by_arity = (lambda _, x: typed(x)), (lambda _, x, y: typed(x, y)), (lambda _, x, y, z: typed(x, y, z))
    return intrinsic(by_arity[len(arguments) - 1])


def _address(builder: Any, data: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), kind.as_pointer())


def _splat(builder: Any, value: Any, kind: Any = _DOUBLES) -> Any:
    first = builder.insert_element(ir.Constant(kind, None), value, ir.Constant(ir.IntType(32), 0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), kind.count), None))


def _load(builder: Any, data: Any, position: Any, kind: Any = _DOUBLES) -> Any:
    return builder.load(_address(builder, data, position, kind), align=4)


def _store(builder: Any, data: Any, position: Any, vector: Any) -> Any:
    builder.store(vector, _address(builder, data, position, vector.type), align=4)
    return vector


def _least_positive(builder: Any, least: Any, vector: Any) -> Any:
    smaller = builder.and_(builder.fcmp_ordered("<", vector, least), builder.fcmp_ordered(">", vector, _ZEROS))
    return builder.select(smaller, vector, least)


def _prefetch(builder: Any, data: Any, position: Any) -> Any:
    address, word = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    builder.call(
        cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"),
        [address, word(0), word(3), word(1)],
    )
    return position


_INT = types.int64
prefetch = _instruction(_INT, (None, _INT), _prefetch)
popcount = _instruction(_INT, (_INT,), lambda builder, word: builder.ctpop(word))
splat = _instruction(_VECTOR, (types.float64,), _splat)
load = _instruction(_VECTOR, (None, _INT), _load)
store = _instruction(_VECTOR, (None, _INT, _VECTOR), _store)
multiply_add = _instruction(
    _VECTOR, (_VECTOR,) * 3, lambda builder, *values: _call(builder, f"llvm.fmuladd.v{LANES}f64", *values)
)
nearest_whole = _instruction(_VECTOR, (_VECTOR,), lambda builder, x: _call(builder, f"llvm.rint.v{LANES}f64", x))
greatest = _instruction(
    _VECTOR, (_VECTOR,) * 2, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y)
)
least_positive = _instruction(_VECTOR, (_VECTOR,) * 2, _least_positive)

# A quad is four single-precision numbers, on every processor.
splat_quad = _instruction(_QUAD, (types.float32,), lambda builder, value: _splat(builder, value, _FLOATS))
load_quad = _instruction(_QUAD, (None, _INT), lambda builder, data, at: _load(builder, data, at, _FLOATS))
store_quad = _instruction(_QUAD, (None, _INT, _QUAD), _store)
add_quads = _instruction(_QUAD, (_QUAD,) * 2, lambda builder, x, y: builder.fadd(x, y))
multiply_quads = _instruction(_QUAD, (_QUAD,) * 2, lambda builder, x, y: builder.fmul(x, y))


@helper
def portable_extract_bits(word: int, mask: int) -> int:
    """The bits of ``word`` that ``mask`` selects, packed into the lowest places."""
    packed = 0
    word &= mask
    while word:
        lowest = word & -word
        packed |= 1 << popcount(mask & (lowest - 1))
        word ^= lowest
    return packed


extract_bits = (
    _instruction(_INT, (_INT, _INT), lambda builder, *words: _call(builder, "llvm.x86.bmi.pext.64", *words))
    if "+bmi2" in _FEATURES
    else portable_extract_bits
)

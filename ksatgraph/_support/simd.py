"""Machine instructions that Numba does not expose: bit counting and extraction, prefetching, and vectors.

LLVM lowers them to whatever Numba's target has, which ``NUMBA_CPU_FEATURES`` may make less than the processor's.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ksatgraph._support.jit import helper

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")

LANE_BITS = 3 if "+avx512f" in _FEATURES else 2
LANES = 2**LANE_BITS


class _Vector(types.Type):
    """``count`` numbers in registers. The operators ``+ * & | ^`` act on each, if the numbers' type has them."""

    def __init__(self, element: Any, count: int) -> None:
        super().__init__(name=f"Vector({element}, {count})")
        self.element = element
        self.count = count


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.element].get_value_type(), kind.count))


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _instruction(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """A function for kernels whose body is ``emit(builder, *values)``, where an array's value is its address.

    An argument's type of None accepts any. ``result`` is a type, or a function of the first argument's.
    """

    def typed(*actual: Any) -> tuple[Any, Callable[..., Any]]:
        returned = result if isinstance(result, types.Type) else result(actual[0])
        signature = returned(*(wanted or given for wanted, given in zip(arguments, actual, strict=True)))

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


def _same(kind: Any) -> Any:
    return kind


def _address(builder: Any, data: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), kind.as_pointer())


def _splat(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), None)
    word = ir.IntType(32)
    first = builder.insert_element(empty, value, word(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(word, count), None))


def _splatter(count: int, element: Any = None) -> Any:
    """Makes a vector of ``count`` copies of a number."""
    return _instruction(
        lambda given: _Vector(element or given, count), (element,), lambda builder, x: _splat(builder, x, count)
    )


def _loader(count: int) -> Any:
    """Reads ``count`` numbers from a position of an array."""

    def emit(builder: Any, data: Any, position: Any) -> Any:
        return builder.load(_address(builder, data, position, ir.VectorType(data.type.pointee, count)), align=1)

    return _instruction(lambda array: _Vector(array.dtype, count), (None, _INT), emit)


def _store(builder: Any, data: Any, position: Any, vector: Any) -> Any:
    builder.store(vector, _address(builder, data, position, vector.type), align=1)
    return position


def _define(symbol: Any, for_integers: str, for_floats: str = "") -> None:
    @type_callable(symbol)
    def typed(_: Any) -> Any:
        return lambda one, other: one if isinstance(one, _Vector) and one == other else None

    @lower_builtin(symbol, _Vector, _Vector)
    def generate(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        floating = isinstance(signature.return_type.element, types.Float)
        return getattr(builder, for_floats if floating else for_integers)(*values)


_define(operator.add, "add", "fadd")
_define(operator.mul, "mul", "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")


def _least_positive(builder: Any, least: Any, vector: Any) -> Any:
    positive = builder.fcmp_ordered(">", vector, ir.Constant(vector.type, None))
    return builder.select(builder.and_(builder.fcmp_ordered("<", vector, least), positive), vector, least)


def _keep(builder: Any, vector: Any, byte: Any) -> Any:
    chosen = builder.bitcast(byte, ir.VectorType(ir.IntType(1), 8))
    return builder.select(chosen, vector, ir.Constant(vector.type, None))


def _permuted(builder: Any, vector: Any, sources: Any) -> Any:
    """LLVM has no such instruction, but recognises this spelling of it."""
    result = vector
    for lane in map(ir.IntType(32), range(vector.type.count)):
        value = builder.extract_element(vector, builder.extract_element(sources, lane))
        result = builder.insert_element(result, value, lane)
    return result


def _fold(builder: Any, operation: str, vector: Any) -> Any:
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}{vector.type.element}"
    signature = ir.FunctionType(vector.type.element, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])


def _total(builder: Any, vector: Any) -> Any:
    add = builder.add if isinstance(vector.type.element, ir.IntType) else builder.fadd
    return functools.reduce(add, (builder.extract_element(vector, ir.IntType(32)(i)) for i in range(vector.type.count)))


def _any_bit(builder: Any, vector: Any) -> Any:
    return builder.icmp_unsigned("!=", _fold(builder, "or", vector), vector.type.element(0))


def _prefetch(builder: Any, data: Any, position: Any) -> Any:
    address = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t)
    word = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    builder.call(
        cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"),
        [address, word(0), word(3), word(1)],
    )
    return position


def _raw_bytes(builder: Any, data: Any) -> Any:
    return builder.bitcast(data, ir.IntType(8).as_pointer())


_INT, _DOUBLES = types.int64, _Vector(types.float64, LANES)

raw = _instruction(lambda array: types.CPointer(array.dtype), (None,), lambda _, data: data)
"""An array's address. Indexing it skips the test for a negative index, which counts in the tightest loops."""
raw_bytes = _instruction(types.CPointer(types.uint8), (None,), _raw_bytes)
prefetch = _instruction(_INT, (None, _INT), _prefetch)
popcount = _instruction(_INT, (_INT,), lambda builder, word: builder.ctpop(word))
lowest_bit = _instruction(_INT, (_INT,), lambda builder, word: builder.cttz(word, cgutils.true_bit))
"""The position of the lowest bit that is set, in a word that has one."""
store = _instruction(_INT, (None, _INT, None), _store)

# The processor's own vectors, of `LANES` doubles.
splat, load = _splatter(LANES, types.float64), _loader(LANES)
multiply_add = _instruction(
    _DOUBLES, (_DOUBLES,) * 3, lambda builder, *values: _call(builder, f"llvm.fmuladd.v{LANES}f64", *values)
)
nearest_whole = _instruction(_same, (None,), lambda builder, x: _call(builder, f"llvm.rint.v{x.type.count}f64", x))
permuted = _instruction(_DOUBLES, (_DOUBLES, None), _permuted)
"""Lane ``i`` gets the lane that lane ``i`` of a vector of integers names."""
greatest = _instruction(
    _DOUBLES, (_DOUBLES,) * 2, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y)
)
least_positive = _instruction(_DOUBLES, (_DOUBLES,) * 2, _least_positive)

# Quads and octets are four and eight numbers of any type, on every processor.
splat_quad, load_quad = _splatter(4), _loader(4)
splat_octet, load_octet = _splatter(8), _loader(8)
keep = _instruction(_same, (None, types.uint8), _keep)
"""An octet with zeros where a byte has them."""
total_of = _instruction(lambda vector: vector.element, (None,), _total)
any_bit = _instruction(types.boolean, (None,), _any_bit)
halved = _instruction(_same, (None,), lambda builder, x: builder.lshr(x, ir.Constant(x.type, [1] * x.type.count)))
"""A vector of words, each shifted down by one bit."""
splat_16, load_16, load_64 = _splatter(16, types.uint8), _loader(16), _loader(64)
least = _instruction(lambda vector: vector.element, (None,), lambda builder, x: _fold(builder, "umin", x))
"""The smallest of a vector of unsigned numbers."""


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

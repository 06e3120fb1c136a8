"""The three sources of numbers: rounded quotients, tables of enclosed functions, and exact convolutions.

A real number is held as a whole multiple of ``1 / ONE``. NumPy's 64-bit integers wrap around silently, so the limits in
`claims` keep every product below 2^63; the comments that begin with "Size" say why.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import gmpy2
import numpy as np
from flint import arb, fmpq

UP, DOWN = 1, -1
ONE = 2**31


def quotient(numerator: Any, denominator: int, way: int) -> Any:
    return -(-numerator // denominator) if way > 0 else numerator // denominator


def ball(number: Fraction) -> arb:
    return arb(fmpq(number.numerator, number.denominator))


def units(value: arb, way: int) -> int:
    """A multiple of ``1 / ONE`` that lies on one side of the whole ball."""
    scaled = value * ONE
    whole = (scaled.upper().ceil() if way > 0 else scaled.lower().floor()).unique_fmpz()
    if whole is None:
        raise ArithmeticError("a ball is not finite")
    return int(whole)


@functools.lru_cache(maxsize=4096)
def table(function: Callable[[arb], arb], step: Fraction, first: int, last: int, way: int) -> np.ndarray:
    """The `units` of a function at ``first * step``, ..., ``last * step``."""
    spacing = ball(step)
    values = np.array([units(function(point * spacing), way) for point in range(first, last + 1)], np.int64)
    values.setflags(write=False)
    return values


def convolve(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of non-negative integers. They are the digits of two numbers in base 2^64, whose product then has no carries."""
    if min(one.min(), other.min()) < 0 or int(one.sum()) * int(other.max()) >= 2**63:
        raise ArithmeticError("a convolution is out of range")
    left, right = (gmpy2.mpz.from_bytes(digits.astype("<i8").tobytes(), "little") for digits in (one, other))
    with gmpy2.context(allow_release_gil=True):
        product = left * right
    return np.frombuffer(product.to_bytes(8 * (len(one) + len(other) - 1), "little"), "<i8")


def softplus(x: arb) -> arb:
    return x.exp().log1p()


def inverse_softplus(y: arb) -> arb:
    return y.expm1().log()


def logistic(x: arb) -> arb:
    return 1 / (1 + (-x).exp())


def message(y: arb) -> arb:
    """g(y) = -log(1 - exp(-y)), which falls."""
    return -(-(-y).expm1()).log()

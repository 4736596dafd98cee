"""The dtype in which an operator meets two operands: numpy's, but float32 where it has float64."""

from ..language.dtypes import BOUNDS

_INTEGERS = ("bool", "uint4", "int4", "uint8", "int8", "int16", "uint32", "int32", "int64")
_FLOAT16_HOLDS = 2**11
_KINDS = ("bool", "int", "float")


def common_dtype(left: str, right: str) -> str:
    """The narrowest that holds the values of both, or else float32."""
    if left == right:
        return left
    if left in BOUNDS and right in BOUNDS:
        lows, highs = zip(BOUNDS[left], BOUNDS[right], strict=True)
        return next(
            d for d in _INTEGERS if BOUNDS[d][0] <= min(lows) and max(highs) <= BOUNDS[d][1]
        )
    other = left if right == "float16" else right if left == "float16" else "float32"
    return "float16" if other in BOUNDS and BOUNDS[other][1] <= _FLOAT16_HOLDS else "float32"


def dtype_beside(dtype: str, loose: str) -> str:
    """Numbers with no dtype of their own, whose default is `loose`, follow a tensor if they can."""
    return dtype if _KINDS.index(_kind(dtype)) >= _KINDS.index(_kind(loose)) else loose


def as_float(dtype: str) -> str:
    return "float32" if dtype in BOUNDS else dtype


def _kind(dtype: str) -> str:
    return "float" if dtype not in BOUNDS else "bool" if dtype == "bool" else "int"

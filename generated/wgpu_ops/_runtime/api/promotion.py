"""The dtype in which an operator meets two operands: numpy's, but float32 where it has float64."""

from ..language.dtypes import BOUNDS
from .host_data.elements import HostArray

_INTEGERS = ("bool", "uint4", "int4", "uint8", "int8", "int16", "uint32", "int32", "int64")
_FLOAT16_HOLDS = 2**11
_COUNT_BOOLS = ("floordiv", "mod", "pow", "lshift", "rshift")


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


def dtype_beside(dtype: str, data: HostArray, is_compared: bool) -> str:
    """Of a tensor and host data. Numbers with no dtype of their own follow it if they can."""
    if data.dtype:
        return common_dtype(dtype, data.dtype)
    if dtype not in BOUNDS or data.kind == "float":
        # A number that float16 cannot hold may still be compared with.
        widens = is_compared and dtype == "float16" and data.overflows(dtype)
        return "float32" if widens or dtype in BOUNDS else dtype
    if data.bits:
        return common_dtype(dtype, "int32" if data.bits < 32 else "int64")
    followed = data.default_dtype if dtype == "bool" else dtype
    return "int64" if is_compared and not data.fits(followed) else followed


def operator_dtype(name: str, dtype: str) -> str:
    """In which the operator works on operands that meet in `dtype`."""
    if name == "truediv" and dtype in BOUNDS:
        return "float32"
    return "int8" if name in _COUNT_BOOLS and dtype == "bool" else dtype


def can_store(result: str, dtype: str) -> bool:
    """Whether an operator in place may narrow its result to `dtype`."""
    return _kind(result) == _kind(dtype)


def _kind(dtype: str) -> str:
    return "float" if dtype not in BOUNDS else "bool" if dtype == "bool" else "int"

"""4-bit integers, two to a byte with the first in the low half, as in ONNX."""

DTYPES = ("int4", "uint4")

_LOW_HALF = bytes(range(16)) * 16
_TO_HIGH_HALF = bytes(range(0, 256, 16)) * 16
_HIGH_HALF = bytes(sorted(_LOW_HALF))
_SIGNED = bytes([*range(8), *range(248, 256)]) * 16


def packed(elements: memoryview) -> memoryview:
    """From a byte for each element."""
    data = elements.tobytes()
    low, high = data[::2].translate(_LOW_HALF), data[1::2].translate(_TO_HIGH_HALF)
    # As two long integers, so that no loop runs in Python.
    both = int.from_bytes(low, "little") | int.from_bytes(high, "little")
    return memoryview(both.to_bytes(len(low), "little"))


def unpacked(pairs: memoryview, dtype: str, count: int) -> memoryview:
    """A byte for each of the first `count` elements."""
    data, elements = pairs.tobytes(), bytearray(2 * len(pairs))
    elements[::2], elements[1::2] = data.translate(_LOW_HALF), data.translate(_HIGH_HALF)
    return memoryview(elements.translate(_SIGNED) if dtype == "int4" else elements)[:count]

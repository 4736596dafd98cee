"""The element types of the kernel format."""

from typing import NamedTuple


class DType(NamedTuple):
    name: str
    wgsl: str
    gpu_bytes: int
    """As a shader sees it unless its port is packed: narrow integers and bool take a word."""
    host_format: str
    """The element's code in the `struct` module."""
    onnx_code: int
    packed_bits: int = 0
    """Set where a tensor holds several elements in each word, the first in the lowest bits."""

    @property
    def bits(self) -> int:
        """Of one element of a tensor on the GPU."""
        return self.packed_bits or 8 * self.gpu_bytes

    @property
    def host_name(self) -> str:
        """The dtype of a host array of such elements, which has nothing under a byte."""
        return self.name.replace("int4", "int8")

    def nbytes(self, count: int) -> int:
        """The size of a tensor of `count` elements."""
        return (count * self.bits + 7) // 8


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", "f32", 4, "f", 1),
        DType("float16", "f16", 2, "e", 10),
        DType("int32", "i32", 4, "i", 6),
        DType("int16", "i32", 4, "h", 5),
        DType("int8", "i32", 4, "b", 3, packed_bits=8),
        DType("int4", "i32", 4, "b", 22, packed_bits=4),
        DType("uint32", "u32", 4, "I", 12),
        DType("uint8", "u32", 4, "B", 2, packed_bits=8),
        DType("uint4", "u32", 4, "B", 21, packed_bits=4),
        DType("bool", "u32", 4, "?", 9, packed_bits=8),
        DType("int64", "vec2<u32>", 8, "q", 7),
    )
}

BOUNDS = {
    "int32": (-(2**31), 2**31),
    "int16": (-(2**15), 2**15),
    "int8": (-(2**7), 2**7),
    "int4": (-(2**3), 2**3),
    "uint32": (0, 2**32),
    "uint8": (0, 2**8),
    "uint4": (0, 2**4),
    "int64": (-(2**63), 2**63),
    "bool": (0, 2),
}
"""The half-open range of each integer dtype."""

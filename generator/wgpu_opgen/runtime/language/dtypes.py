"""The element types of the kernel format."""

from typing import NamedTuple


class DType(NamedTuple):
    name: str
    wgsl: str
    gpu_bytes: int
    """Narrow integers and bool are widened to four bytes on the GPU."""
    host_format: str
    """The element's code in the `struct` module."""
    onnx_code: int


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("float32", "f32", 4, "f", 1),
        DType("float16", "f16", 2, "e", 10),
        DType("int32", "i32", 4, "i", 6),
        DType("int16", "i32", 4, "h", 5),
        DType("int8", "i32", 4, "b", 3),
        DType("uint32", "u32", 4, "I", 12),
        DType("uint8", "u32", 4, "B", 2),
        DType("bool", "u32", 4, "?", 9),
        DType("int64", "vec2<u32>", 8, "q", 7),
    )
}

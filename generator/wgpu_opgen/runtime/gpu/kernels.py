"""The runtime's own shaders, which fill, copy and convert.

They are dispatches and not buffer commands, so they share the compute pass, can be recorded, and
work on a user's buffer that has no copy usage.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..language.errors import DeviceError
from ..planning.buffers import padded
from .steps import Compiler, Resource, Slot, Step
from .work import Label

# Each is the value of word `i` of the target, given the words of `source`.
ZERO = "0u"
POISON = "0xffffffffu"  # NaN as one float32 and as two float16
COPY = "source[i]"
FROM_PORT = {
    **dict.fromkeys(("int8", "uint8", "bool"), "pack(i, 8u)"),
    **dict.fromkeys(("int4", "uint4"), "pack(i, 4u)"),
    "int32": "select(source[i / 2], sign_word(source[i / 2]), i % 2 == 1)",
    "uint32": "select(source[i / 2], 0u, i % 2 == 1)",
}
"""By the dtype of a port: what makes the words of its packed or int64 tensor."""
UNPACK = {
    "int8": "bitcast<u32>(extractBits(bitcast<i32>(source[i / 4]), i % 4 * 8, 8u))",
    "int4": "bitcast<u32>(extractBits(bitcast<i32>(source[i / 8]), i % 8 * 4, 4u))",
    **dict.fromkeys(("uint8", "bool"), "extractBits(source[i / 4], i % 4 * 8, 8u)"),
    "uint4": "extractBits(source[i / 8], i % 8 * 4, 4u)",
}
SATURATE = {
    "int32": "select(0x7fffffffu ^ sign_word(high(i)), low(i), high(i) == sign_word(low(i)))",
    "uint32": "select(~sign_word(high(i)), low(i), high(i) == 0)",
}

_LANES = 128
_WORDS_PER_GROUP = _LANES * 16
_BUSY_GROUPS = 1024
"""Up to this many workgroups take one word a lane, since each turn waits for its memory."""

_SOURCE = """
@group(0) @binding(1) var<storage, read> source: array<u32>;
fn pack(i: u32, bits: u32) -> u32 {
  let first = i * (32 / bits);
  var word = 0u;
  for (var k = 0u; k < min(32 / bits, arrayLength(&source) - first); k++) {
    word = insertBits(word, source[first + k], k * bits, bits);
  }
  return word;
}
fn low(i: u32) -> u32 { return source[2 * i]; }
fn high(i: u32) -> u32 { return source[2 * i + 1]; }
fn sign_word(word: u32) -> u32 { return select(0u, 0xffffffffu, word >= 0x80000000u); }
"""


_TARGET = "@group(0) @binding(0) var<storage, read_write> words: array<u32>;"


def scan(
    compiler: Compiler,
    label: Label | None,
    resources: Sequence[Resource],
    count: int,
    declarations: str,
    end: str,
    statement: str,
) -> Step:
    """Runs `statement` for each `i` below `count`, which the shader knows as `end`.

    The second resource, if there is one, is `source`.
    """
    wgsl = f"""
{declarations}
{_SOURCE if len(resources) > 1 else ""}
@compute @workgroup_size({_LANES})
fn main(
  @builtin(workgroup_id) group: vec3<u32>,
  @builtin(num_workgroups) grid: vec3<u32>,
  @builtin(local_invocation_index) lane: u32,
) {{
  let share = (({end} - 1) / (grid.x * grid.y * {_LANES}) + 1) * {_LANES};
  let start = (group.y * grid.x + group.x) * share;
  let end = min(start + share, {end});
  for (var i = start + lane; i < end; i += {_LANES}) {{
    {statement};
  }}
}}
"""
    groups = -(-count // _WORDS_PER_GROUP)
    most = compiler.limits.max_compute_workgroups_per_dimension
    if groups > most**2:
        raise DeviceError(
            f"{4 * count:,} bytes are too many for a limit of {most} workgroups a dimension"
        )
    groups = max(groups, min(-(-count // _LANES), _BUSY_GROUPS, most))
    rows = -(-groups // most)
    grid = (-(-groups // rows), rows, 1)
    return Step(label, compiler.pipeline("scan", wgsl, resources), resources, grid)


def assign(
    compiler: Compiler,
    label: Label | None,
    target: Slot,
    word: str,
    source: Slot | None = None,
) -> Sequence[Step]:
    """The step that sets every word of `target`, or no step if it is empty."""
    if not target.nbytes:
        return ()
    slots = [target._replace(writable=True)]
    if source is not None:
        slots.append(source._replace(writable=False))
    count = padded(target.nbytes) // 4
    step = scan(compiler, label, slots, count, _TARGET, "arrayLength(&words)", f"words[i] = {word}")
    if source and word == COPY:
        step = replace(step, identities=[(source.position, target.position)])
    return (step,)

"""Errors that the GPU finds in the values of tensors.

A shader cannot raise, and waiting for one would stall every call. So a check writes the first bad
value into one record for the device, and the next read brings that record along.
"""

from __future__ import annotations

import math
import struct
from functools import cached_property
from threading import Thread, current_thread
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.wording import out_of_range
from ..planning.spec import TensorSpec
from .kernels import UNPACK, scan
from .memory import Pool
from .steps import Compiler, Resource, Slot, Step
from .transfer import Part, Transfers
from .webgpu import BufferUsage, GPUBuffer
from .work import Block, Label

if TYPE_CHECKING:  # Importing a package does not load it.
    from ..planning.plan import ValueCheck

# Whether it is taken, the number of the check's site, the value, and the first and last allowed.
_RECORD = struct.Struct("<IIqqq")
# The count of tuples, the site, the first and last allowed value, which of how many to check, and
# one more allowed value.
_CHECK = struct.Struct("<IIqqIIq")

_DECLARATIONS = """
alias Int64 = vec2<u32>;
struct Record { taken: atomic<u32>, site: u32, value: Int64, first: Int64, last: Int64 }
struct Check {
  count: u32, site: u32, first: Int64, last: Int64, position: u32, tuple_size: u32, exempt: Int64
}
@group(0) @binding(0) var<storage, read_write> record: Record;
@group(0) @binding(2) var<uniform> check: Check;

fn less(a: Int64, b: Int64) -> bool {
  return select(bitcast<i32>(a.y) < bitcast<i32>(b.y), a.x < b.x, a.y == b.y);
}
fn signed_word(word: u32) -> Int64 { return Int64(word, sign_word(word)); }
fn verify(value: Int64) {
  if ((less(value, check.first) || less(check.last, value)) && atomicOr(&record.taken, 1u) == 0u) {
    record.site = check.site;
    record.value = value;
    record.first = check.first;
    record.last = check.last;
  }
}
"""


class Faults:
    """Callers hold the device's lock."""

    def __init__(self, compiler: Compiler, pool: Pool, transfers: Transfers) -> None:
        self._compiler, self._pool, self._transfers = compiler, pool, transfers
        self.armed = False
        """Whether a read may have an error to raise."""
        self._suspects = WeakSet[Thread]()
        """Those that have queued a check since the record was last read."""
        self._untold = WeakKeyDictionary[Thread, str]()
        """The error for each one's next read, where another thread has read the record."""
        self._sites: dict[tuple[str, str, str], int] = {}
        """Numbers each op, input and meaning of a range."""

    @cached_property
    def block(self) -> Block:
        usage = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST
        block = Block(self._pool.create_buffer(_RECORD.size, usage))
        block.holds_faults = True
        return block

    def step(self, op: str, check: ValueCheck, spec: TensorSpec) -> Step:
        """To be bound to two blocks: `block`, and that of the tensor."""
        site = self._sites.setdefault((op, check.subject, check.meaning), len(self._sites))
        first, last = (check.low, check.high - 1) if check.low < check.high else (1, 0)
        count = math.prod(spec.shape) // check.tuple_size
        exempt = check.exempt or 0
        fields = _CHECK.pack(count, site, first, last, check.position, check.tuple_size, exempt)
        resources: list[Resource] = [
            Slot(0, _RECORD.size, writable=True),
            Slot(1, spec.nbytes),
            self._compiler.uniform(fields),
        ]
        exempts = "any(value != check.exempt)" if check.exempt is not None else "true"
        declarations = f"""{_DECLARATIONS}
fn verify_element(i: u32) {{
  let value = {_element(spec.dtype)};
  if ({exempts}) {{ verify(value); }}
}}"""
        # A turn takes all that share a word, so that the word is loaded once.
        together = max(1, 32 // DTYPES[spec.dtype].bits) if check.tuple_size == 1 else 1
        statement = "verify_element(i * check.tuple_size + check.position)"
        if together > 1:
            indices = (f"{together} * i + {k}" for k in range(together))
            statement = " ".join(
                f"if ({i} < check.count) {{ verify_element({i}); }}" for i in indices
            )
        label, turns = Label(op, f"check {check.input}"), -(-count // together)
        end = f"(check.count + {together - 1}) / {together}"
        return scan(self._compiler, label, resources, turns, declarations, f"({end})", statement)

    def arm(self) -> None:
        """Notes that this thread queues a check."""
        self.armed = True
        self._suspects.add(current_thread())

    def read(self, buffer: GPUBuffer, into: memoryview) -> None:
        """Reads a buffer and the record in one trip, and raises what this thread must know."""
        record = memoryview(bytearray(_RECORD.size))
        self._transfers.read(buffer, into, (self.block.buffer, record))
        taken, site, value, first, last = _RECORD.unpack(record)
        if taken:
            op, name, meaning = list(self._sites)[site]
            found = (
                f"{op}: {out_of_range(name, value, first, last + 1, meaning)}. The GPU found this "
                "in an earlier call, whose results are wrong"
            )
            # The record does not say whose call it was, and hides any later call that failed.
            for thread in (current_thread(), *self._suspects):
                self._untold.setdefault(thread, found)
            self._transfers.write(self.block.buffer, memoryview(bytes(_RECORD.size)))
        self._suspects.clear()
        message = self._untold.pop(current_thread(), None)
        self.armed = bool(self._untold)
        if message:
            raise ArgumentError(message)

    def snapshot(self) -> Part:
        """The record, for a read that is waited for later to bring along."""
        return self.block.buffer, 0, memoryview(bytearray(_RECORD.size))

    def raise_seen(self, snapshot: Part) -> None:
        """Other reads may have come since the snapshot, so the record itself says who is told."""
        if any(snapshot[2]) or current_thread() in self._untold:
            self.raise_found()

    def raise_found(self) -> None:
        if self.armed:
            self.read(self.block.buffer, memoryview(b""))


def _element(dtype: str) -> str:
    """Element `i` of `source`, in 64 bits."""
    if dtype == "int64":
        return "Int64(low(i), high(i))"
    word = UNPACK.get(dtype, "source[i]")
    return f"signed_word({word})" if DTYPES[dtype].wgsl == "i32" else f"Int64({word}, 0u)"

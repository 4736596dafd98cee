"""Turns one number of a request until a comparison tips over."""

import math
from collections.abc import Callable

from .knobs import Knob
from .probe import Probe

_STEPS = 48


def cross(knob: Knob, gap: float, gap_of: Callable[[Probe], float | None], upper: bool) -> bool:
    """Calls `gap_of` on the way to the two neighbouring values that the threshold lies between.

    A gap is the left side less the right, or None if the comparison is not made. It may be zero
    over a stretch, and `upper` says which end of that to go to. Returns whether the knob moves it.
    """

    def side(gap: float) -> bool:
        return gap > 0 if upper else gap >= 0

    # Each is a value and its gap. `near` stays on the side that the request starts on.
    near = (knob.value, gap)
    if (other := _another_gap(knob, gap, gap_of)) is None:
        return False
    slope = (other[1] - gap) / (other[0] - knob.value)
    far = other if side(other[1]) != side(gap) else None
    for step in range(_STEPS):
        if far is None:
            direction = -slope if side(gap) else slope
            # Further each time, in case the gap moves in steps or levels off.
            distance = abs(near[1] / slope) * 2**step + knob.is_whole * (2**step - 1)
            value = knob.nearest(near[0] + math.copysign(distance, direction))
            if (value - near[0]) * direction <= 0:
                value = knob.after(near[0], direction)
        else:
            # Interpolating is exact for a linear gap, and halving is sure for any.
            share = 0.5 if step > 2 and step % 2 else near[1] / (near[1] - far[1])
            value = knob.nearest(near[0] + share * (far[0] - near[0]))
            low, high = sorted((near[0], far[0]))
            value = min(max(value, knob.after(low, 1)), knob.after(high, -1))
        if value == near[0] or (far and value == far[0]):
            break
        if (found := gap_of(knob.turned(value))) is None:
            break
        if side(found) == side(gap):
            near = value, found
        else:
            far = value, found
    return True


def _another_gap(
    knob: Knob, gap: float, gap_of: Callable[[Probe], float | None]
) -> tuple[float, float] | None:
    for guess in (2 * knob.value or 1, knob.value - 1, knob.value + 1):
        value = knob.nearest(guess)
        if value != knob.value and (found := gap_of(knob.turned(value))) is not None:
            return None if found == gap else (value, found)
    return None

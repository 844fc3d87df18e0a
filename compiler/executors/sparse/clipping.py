"""Joins two ReLU units that make a step into one clipped unit, which changes far less often.

    x                             -2  -1   0   1   2
    relu(x + 1)                    0   0   1   2   3
    relu(x)                        0   0   0   1   2
    the first less the second      0   0   1   1   1      min(relu(x + 1), 1)

The two must read the same but for a constant, and write exactly the opposite.
"""

import numpy as np

from compiler.executors.sparse.forms import Forms


def clipped(units: Forms, writes: Forms, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which units are kept, and the ceiling of each.

    Args:
        units: What each unit reads, over dimensions.
        writes: What each unit writes, over dimensions.
        constants: Each dimension's value if it is a constant, and else 0.
    """
    offsets, varying = units.at(constants), units.where(constants[units.sources] == 0)
    candidates = np.bincount(varying.targets, minlength=units.count) > 0
    spelled = (forms.chosen(candidates).spelled() for forms in (varying, writes, writes * -1))
    listed = zip((-offsets[candidates]).tolist(), np.flatnonzero(candidates), *spelled, strict=True)
    kept, ceilings = np.ones(units.count, bool), np.full(units.count, np.inf)
    unpaired: dict[tuple[bytes, bytes], int] = {}
    # Greatest offset first, so that each unit finds the one just above it.
    for _, unit, read, written, opposite in sorted(listed):
        if (upper := unpaired.pop((read, opposite), None)) is None:
            unpaired[read, written] = unit
        else:
            kept[unit], ceilings[upper] = False, offsets[upper] - offsets[unit]
    return kept, ceilings

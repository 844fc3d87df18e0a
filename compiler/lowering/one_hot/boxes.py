"""Cuts a table, with an axis for each digit, into *boxes* of one result.

Values of the first digit that leave the same table of the others go in the same boxes:

    y:      a  b  c
    x: a    0  1  1         x is a or c, and y is a          0
       b    2  2  2         x is a or c, and y is b or c     1
       c    0  1  1         x is b                           2
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from compiler.support import limits

_MOST_BOXES = 2**15

# For some digits, by their place in the table, the values that each may have.
Box = tuple[tuple[int, tuple[int, ...]], ...]
# A table's boxes, each with its result.
Cut = list[tuple[Box, int]]


def boxes(grid: np.ndarray) -> Cut:
    """A result of -1 never occurs."""
    cut = _first_boxes(grid, _MOST_BOXES + 1)
    limits.require(len(cut), _MOST_BOXES, "cases of one function", "use fewer distinct values")
    return cut


def fewer_boxes(grid: np.ndarray, others: Sequence[Cut]) -> Cut | None:
    """The boxes, if they are fewer than the distinct ones of the `others` and within the limit."""
    too_many = min(len({box for cut in others for box, _ in cut}), _MOST_BOXES + 1)
    cut = _first_boxes(grid, too_many)
    return cut if len(cut) < too_many else None


def _first_boxes(grid: np.ndarray, count: int) -> Cut:
    # What never occurs gets the commonest result, so that any digits at all give a legal value.
    grid = np.where(grid < 0, int(np.bincount(grid[grid >= 0]).argmax()), grid)
    return list(islice(_inside(np.ascontiguousarray(grid), 0, ()), count))


def _inside(grid: np.ndarray, place: int, outer: Box) -> Iterator[tuple[Box, int]]:
    """`grid` is what `outer` leaves of the table, from the digit at `place` on."""
    alike: dict[bytes | int, list[int]] = defaultdict(list)
    rows = grid if grid.ndim == 1 else grid.reshape(len(grid), -1).view(f"V{grid[0].nbytes}")[:, 0]
    for value, row in enumerate(rows.tolist()):
        alike[row].append(value)
    for row, values in alike.items():
        box = outer if len(alike) == 1 else (*outer, (place, tuple(values)))
        if isinstance(row, int):
            yield box, row
        else:
            yield from _inside(grid[values[0]], place + 1, box)

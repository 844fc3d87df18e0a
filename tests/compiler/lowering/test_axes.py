import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from compiler.frontend.inputs import checked_inputs
from compiler.lowering.builder import Builder
from compiler.lowering.compact.axes import InputAxis


# A long function whose first entry is not the usual one.
@example([place % 3 > 0 for place in range(129)])
@given(st.lists(st.booleans(), min_size=1, max_size=9))
def test_a_flag_is_the_form_that_its_numbers_give_and_shares_their_dimension(holds):
    axis = InputAxis(Builder(checked_inputs("a", len(holds), False, "bos", "pad")), "position")
    flag, general = axis.flag(np.array(holds)), axis.realize(np.array(holds, float))
    assert (flag.key, flag.lo, flag.hi) == (general.key, general.lo, general.hi)

import pytest

import compiler
from rasp_programs.catalog import PROGRAMS
from tests.compiler.running import run

EXAMPLES = {
    "reverse": ("stressed", list("desserts")),
    "histogram": ("hello", [1, 1, 2, 2, 1]),
    "sort": ([3, 1, 4, 1, 5, 9, 2, 6], [1, 1, 2, 3, 4, 5, 6, 9]),
    "dyck": ("[()]([)]", [False, False, False, True, False, False, False, False]),
    "induction": ("abacab", list("??b?ca")),
    "addition": ([9, 9, 5, "+", 7], [0, 1, 0, 0, 2]),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_classic_agrees_with_an_example_the_evaluator_and_its_twin(name):
    program = PROGRAMS[name]()
    model = program.compile()
    inputs, expected = EXAMPLES[name]
    assert run(model, inputs) == program.twin(list(inputs)) == expected
    assert compiler.verify(program, model, trials=40).inputs >= 40

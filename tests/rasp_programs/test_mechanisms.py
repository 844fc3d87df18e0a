import pytest

import compiler
from rasp_programs.catalog import PROGRAMS


@pytest.mark.parametrize("name", ["matching", "copying", "cycling", "memory"])
def test_each_mechanism_agrees_with_the_evaluator_and_its_twin(name):
    assert compiler.verify(PROGRAMS[name](), trials=60).inputs >= 60

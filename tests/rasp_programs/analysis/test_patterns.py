from itertools import pairwise

from rasp_programs.analysis.patterns import END, START, Place, groups, inner_stretches

YOU_ME = (0, frozenset({"YOU"}), 0, frozenset({"ME"}))


def test_the_worked_example_has_the_groups_that_it_shows():
    edges = [Place(START, 1), Place(2, -1), Place(2, 0), Place(END, -1), Place(END, 0)]
    assert groups(YOU_ME) == tuple(pairwise(edges))


def test_labels_are_those_that_stored_models_hold():
    pattern = (*YOU_ME, 0, 2, 0)
    labels = [stretch.label for stretch in inner_stretches(pattern)]
    assert labels == ["* YOU-4 of 5", "* YOU-4 * ME-3 of 5"]

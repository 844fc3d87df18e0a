import itertools
from random import Random

import networkx as nx
import numpy as np
import pytest

from compiler.inspection import Cut
from compiler.programs import find


def test_the_graph_leads_from_the_tokens_to_the_output(sort):
    graph = sort.circuit.to_networkx()
    assert nx.has_path(graph, "key", "sort")
    assert {edge["role"] for edge in graph["rank"]["sort"].values()} == {"key"}
    assert graph.nodes["rank"]["source"].startswith("rasp_programs/classics.py:")
    assert graph.nodes["sort"]["output"]


@pytest.mark.parametrize("name", ["sort", "dyck", "induction"])
def test_cutting_an_edge_changes_something_only_if_it_is_listed(name):
    program = find(name)
    model = program.compile()
    tokens = Random(1).choices(sorted(program.vocab)[:4], k=10)
    whole = model.run(tokens).residual

    def changes(source, target):
        try:
            return not np.array_equal(model.run(tokens, Cut(source, target)).residual, whole)
        except ValueError:
            return True

    graph = model.circuit.to_networkx()
    changing = {pair for pair in itertools.permutations(graph, 2) if changes(*pair)}
    assert changing
    assert changing <= set(graph.edges())

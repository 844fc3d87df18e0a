import pytest

from eliza.synthetic.counterfactual import counterfactual
from eliza.synthetic.interpreter import SyntheticConversation
from eliza.synthetic.script import Rule, SyntheticScript
from tests.eliza.synthetic.models import interpreter_model


@pytest.mark.parametrize(
    ("reads_replies", "cycling", "memory"),
    [(False, "same", "same"), (True, "increment", "decrement")],
)
def test_edits_separate_the_mechanisms(script, conversations, reads_replies, cycling, memory):
    model = interpreter_model(script, reads_replies)
    result = counterfactual(model, script, conversations).as_dict()
    for section, outcome in (("cycling", cycling), ("memory", memory)):
        row = result[section]["full reply"]
        assert row.pop("cases") >= 5
        assert row == {name: name == outcome for name in row}
    assert result["cycling"]["prefix"][cycling] == 1


def test_the_right_rule_with_a_wrong_copy_counts_only_as_a_prefix(script, conversations):
    right = interpreter_model(script, reads_replies=True)

    def careless(tokens):
        return right(tokens) if "E" in tokens[-2:] else "?"

    result = counterfactual(careless, script, conversations).as_dict()["cycling"]
    assert (result["full reply"]["neither"], result["prefix"]["increment"]) == (1, 1)


def test_edits_that_cannot_tell_mechanisms_apart_are_left_out():
    rules = (Rule(("k", 0), (("x", "y"),)), Rule((0,), (("n", "o"),)))
    script = SyntheticScript(rules, 0, (("m", "e", 2),))

    def run(*inputs):
        turns = list(map(SyntheticConversation(script).respond, map(list, inputs)))
        return counterfactual(interpreter_model(script), script, [turns]).as_dict()

    assert list(run("ka", "kb", "z", "z")) == ["memory"]
    with pytest.raises(ValueError, match="no conversation can be edited"):
        run("ka", "ka", "z", "z")

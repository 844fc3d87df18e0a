import pytest

import eliza
from eliza.synthetic.interpreter import SyntheticConversation
from eliza.synthetic.sampler import sample_conversations
from eliza.synthetic.script import Rule, SyntheticScript
from eliza.synthetic.settings import Settings
from tests.eliza.explain.test_reader_1966 import texts


def test_a_script_without_memory_or_copies_is_explained():
    script = SyntheticScript((Rule((0, "a", 0), (("b",), ("c",))), Rule((0,), (("d",),))))
    chat = eliza.compile_script(script, context=64).chat()
    assert [chat.reply(text) for text in ("x a", "a y", "z")] == ["b", "c", "d"]
    steps = [turn.steps[0] for turn in chat.explain()]
    assert [(step.key[-1], step.place) for step in steps] == [("0", 0), ("0", 1), ("1", 0)]


@pytest.mark.parametrize(
    "mechanisms", [{}, {"copying": "induction", "cycling": "prefix-sum", "memory": "gridworld"}]
)
def test_explanations_agree_with_the_interpreter(mechanisms):
    script = eliza.load_script("synthetic")
    bot, kinds = eliza.compile_script(script, context=1024, max_turns=64, **mechanisms), set()
    for conversation in sample_conversations(script, Settings(num_conversations=12)):
        chat, interpreter = bot.chat(), SyntheticConversation(script)
        for sampled in conversation:
            expected = interpreter.respond(sampled.words)
            chat.reply(" ".join(sampled.words))
            (turn,) = chat.explain(-1)
            (step,) = turn.steps
            kinds.add(step.kind)
            assert [texts(group.words) for group in step.groups] == list(map(list, expected.groups))
            assert step.place == expected.reassembly
            assert [m.turn - 1 for m in turn.queue] == [index for index, _ in interpreter.memories]
            copies = [word for word in turn.reply if word.typed is not None]
            assert [chat.tokens[1 + word.typed] for word in copies] == texts(copies)
            assert len(turn.reply) - len(copies) == sum(type(e) is str for e in expected.template)
    assert kinds == {"match", "recall"}

import math

import numpy as np
import pytest

import eliza
from eliza.retrieval import words
from knn_lm import Dialog, Turn


def dialog(name, *texts):
    return Dialog(name, tuple(Turn(bool(i % 2), text) for i, text in enumerate(texts)))


HOURS = "We are open from 9 to 5 on Monday and we are open from 10 to 4 on Sunday."
DIALOGS = [
    dialog("tea", "One green tea, please", 'Hot or "iced"?', "Iced", "That's $3.50, thanks!"),
    dialog("train", "When does the night train leave", "At 23:10 from Zürich."),
    dialog("hours", "Opening hours?", HOURS),
    Dialog("greeter", (Turn(True, "Welcome in."),)),
]


@pytest.fixture(scope="module")
def bot(small_script):
    return eliza.RetrievalBot(small_script, DIALOGS, context=256, max_input_words=16)


def test_near_the_dialogs_it_answers_from_them_as_they_were_written(bot):
    chat = bot.chat()
    assert chat.reply("one green tea please") == 'Hot or "iced"?'
    assert chat.reply("iced") == "That's $3.50, thanks!"
    assert bot.chat().reply("When does the night train leave?") == "At 23:10 from Zürich."
    assert bot.chat().reply("") == "Welcome in."
    assert bot.chat().reply("opening hours") == HOURS


def test_a_retrieved_word_shows_its_neighbours(bot):
    chat = bot.chat()
    chat.reply("One green tea, please")
    position, word = next(iter(chat.retrieved.items()))
    assert (chat.tokens[position], word.text) == ("HOT", "Hot")
    nearest = word.neighbours[0]
    assert (nearest.word, nearest.dialog, nearest.reply) == ("Hot", "tea", 'Hot or "iced"?')
    assert nearest.distance == pytest.approx(0, abs=1e-4)
    assert not any(chat.generated)


def test_far_from_them_it_is_exactly_eliza_whatever_was_retrieved_between(bot, small_script):
    chat, interpreter = bot.chat(), eliza.Interpreter(small_script)
    replies = []
    for text in ["my zebra bit me", "my dog barks", "hmm well", "I love zebras"]:
        replies.append(chat.reply(text))
        assert replies[-1] == interpreter.reply(text)
        assert chat.reply("When does the night train leave") == "At 23:10 from Zürich."
    assert replies[2].endswith("ZEBRA BIT ME")


def test_the_reach_settles_who_speaks(bot):
    assert bot.chat(reach=0).reply("one tea") == "GO ON"
    chat = bot.chat(reach=math.inf)
    chat.reply("my zebra")
    assert chat.retrieved


def test_the_key_is_the_weighted_sum_of_codes_at_about_unit_length(bot):
    chat, said = bot.chat(reach=0), ["GREEN", "TEA", "TRAIN", "TEA"]
    tokenizer = chat.tokenizer
    chat.executor.feed(
        [*tokenizer.opening, *tokenizer.encode(" ".join(said), 9), *tokenizer.closing]
    )
    key = bot.keys(chat.executor.residual)
    weights = words.weights(said, *words.turn_counts(DIALOGS))
    expected = sum(weights[word] * np.array(words.code(word, 48)) for word in said)
    expected = expected / math.sqrt(48 * sum(weights[word] ** 2 for word in said))
    np.testing.assert_allclose(key[:48], expected, rtol=0.1, atol=1e-4)
    assert not key[48:96].any()


def test_the_datastore_is_built_once(bot, small_script, monkeypatch):
    monkeypatch.setattr("eliza.retrieval.words.exchanges", None)
    again = eliza.RetrievalBot(small_script, DIALOGS, context=256, max_input_words=16)
    assert again.chat().reply("one green tea please") == 'Hot or "iced"?'


@pytest.mark.parametrize("text", ['He said " hi " , twice!', '" a', "3.50—ok?"])
def test_pieces_join_to_their_text(text):
    assert "".join(words.pieces(text)) == f" {text}"

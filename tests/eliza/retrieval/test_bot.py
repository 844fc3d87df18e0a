import math
from functools import partial

import numpy as np
import pytest

import eliza
from compiler import executors
from eliza.retrieval import words
from eliza.retrieval.archive import search_keys
from eliza.retrieval.model import key_readout
from knn_lm import Dialog, Turn
from rasp_programs.retrieval_key import CODE_SIZE


def dialog(name, *texts):
    return Dialog(name, tuple(Turn(bool(i % 2), text) for i, text in enumerate(texts)))


HOURS = "We are open from 9 to 5 on Monday and we are open from 10 to 4 on Sunday."
DIALOGS = [
    dialog("tea", "One green tea, please", 'Hot or "iced"?', "Iced", "That's $3.50, thanks!"),
    dialog("train", "When does the night train leave", "At 23:10 from Zürich."),
    dialog("hours", "Opening hours?", HOURS),
    Dialog("greeter", (Turn(True, "Welcome in."),)),
    dialog("cocoa", "A cocoa", "Cream?", "No", "How odd."),
    dialog("cider", "A cider", "Cream?", "No", "Very well."),
    dialog("punch", "A punch", "Cream?", "No", "Very well."),
    dialog("anna", "Where is my order 1234?", "It was shipped, Anna."),
    dialog("tom", "Where is my order 5678?", "Order 5678 is delayed, Tom."),
    dialog("sunday", "When do you close on Sunday?", "We close at 4 on Sundays."),
    dialog("wifi", "Do you have wifi?", "Yes, in the bar."),
    dialog("rumour", "Does the latte contain nuts?", "Hardly ever."),
]
FACTS = [
    dialog("latte", "Does the latte contain nuts?", "No, it is safe."),
    dialog("mocha", "Does the mocha contain nuts?", "Yes."),
]
SIZES = {"context": 256, "max_input_words": 16}


@pytest.fixture(scope="module")
def bot(small_script):
    return eliza.RetrievalBot(small_script, DIALOGS, facts=FACTS, **SIZES)


@pytest.mark.parametrize("replies", ["whole", "tokens"])
def test_near_the_dialogs_it_answers_from_them_as_they_were_written(bot, replies):
    start = partial(bot.chat, replies=replies)
    chat = start()
    assert chat.reply("one green tea please") == 'Hot or "iced"?'
    assert chat.reply("iced") == "That's $3.50, thanks!"
    assert start().reply("When does the night train leave?") == "At 23:10 from Zürich."
    assert start().reply("") == "Welcome in."
    assert start().reply("opening hours") == HOURS


@pytest.mark.parametrize("replies", ["whole", "tokens"])
def test_a_retrieved_word_shows_its_neighbours(bot, replies):
    chat = bot.chat(replies=replies)
    chat.reply("One green tea, please")
    position, word = next(iter(chat.retrieved.items()))
    assert (chat.tokens[position], word.text) == ("HOT", "Hot")
    nearest = word.neighbours[0]
    assert (nearest.word, nearest.dialog, nearest.reply) == ("Hot", "tea", 'Hot or "iced"?')
    assert nearest.question == "One green tea, please"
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


def test_a_conversation_that_is_stored_once_gets_its_own_reply(bot):
    for opening, ending in [("A cocoa", "How odd."), ("A cocoa, please", "Very well.")]:
        chat = bot.chat()
        chat.reply(opening)
        assert chat.reply("No") == ending


def test_a_stored_opening_is_answered_in_the_middle_of_another_dialog(bot):
    chat = bot.chat()
    chat.reply("One green tea, please")
    assert chat.reply("When does the night train leave?") == "At 23:10 from Zürich."


@pytest.mark.parametrize(
    ("text", "retrieved"),
    [("Warm", True), ("Cancel my order", True), ("My zebra left me", False), ("I am sad", False)],
)
def test_a_follow_up_stays_with_the_dialogs_and_a_trouble_does_not(bot, text, retrieved):
    chat, fresh = bot.chat(), bot.chat()
    chat.reply("One green tea, please")
    chat.reply(text)
    assert chat.generated[-1] != retrieved
    fresh.reply(text)
    assert not fresh.retrieved


def test_a_request_for_a_topic_reaches_further_than_a_question(small_script):
    orders = [dialog(f"{n}", "I would like a latte", "Hot?", "Yes", "Done.") for n in range(20)]
    bot = eliza.RetrievalBot(small_script, orders, **SIZES)
    assert bot.chat().reply("Just a latte for Marcus") == "Hot?"
    asking = bot.chat()
    asking.reply("Is a latte for Marcus?")
    assert not asking.retrieved


@pytest.mark.parametrize(
    "text", ["Where is my order 9999?", "When do you close on Tuesday?", "Where is my order?"]
)
def test_no_customer_is_told_of_anothers_particulars(bot, text):
    chat = bot.chat()
    chat.reply(text)
    assert not chat.retrieved
    assert chat.reply("Where is my order 5678?") == "Order 5678 is delayed, Tom."


@pytest.mark.parametrize("replies", ["whole", "tokens"])
def test_a_fact_outranks_the_dialogs_and_a_near_miss_goes_to_the_script(bot, replies):
    chat = bot.chat(replies=replies)
    chat.reply("One green tea, please")
    assert chat.reply("Does the latte contain nuts?") == "No, it is safe."
    assert chat.reply("Any nuts in the mochas?") == "Yes."
    assert chat.reply("Does the brownie contain nuts?") == "GO ON"
    kinds = [[source.kind for source in turn.sources] for turn in chat.explain(1)]
    assert kinds == [["fact"], ["fact"], []]


def test_a_question_that_only_sounds_like_a_stored_one_goes_to_the_script(bot):
    chat = bot.chat()
    assert chat.reply("Do you have wifi?") == "Yes, in the bar."
    assert chat.reply("Do you have parking?") == "GO ON"
    assert chat.reply("Do you have parking?").startswith("YOU SAID")


def test_an_undone_turn_leaves_no_subject_behind(bot):
    chat = bot.chat()
    with pytest.raises(KeyError), chat.transaction():
        chat.reply("One green tea, please")
        raise KeyError
    assert chat.reply("Iced") == "GO ON"


def test_a_reply_that_does_not_fit_the_context_changes_nothing(bot):
    chat = bot.chat()
    with pytest.raises(ValueError, match="context of 256 tokens is full"):
        while True:
            before = chat.ids, dict(chat.retrieved)
            chat.reply("Opening hours?")
    assert (chat.ids, chat.retrieved) == before


def test_the_turns_key_has_the_input_the_last_reply_and_all_since_the_script_spoke(bot):
    weights = words.weights(bot.bot.model.input_encoder.tokens, *words.turn_counts(DIALOGS + FACTS))

    def bag(text):
        codes = [weights[word] * np.array(words.code(word, CODE_SIZE)) for word in text.split()]
        return sum(codes, np.zeros(CODE_SIZE))

    chat = bot.chat()
    for text in ["Opening hours?", "my zebra", "When does the night train leave", "Hot"]:
        chat.reply(text)
    asked = [at for at, token in enumerate(chat.tokens) if token == "<eliza>"]
    stream = executors.start(bot.bot.model).trace(chat.ids)[asked[2:]]
    train, answer = "WHEN DOES THE NIGHT TRAIN LEAVE", "AT 23 , 10 FROM ZÜRICH ."
    parts = [(train, "", train), ("HOT", answer, f"{train} {answer} HOT")]
    expected = np.array([np.concatenate([bag(text) for text in texts]) for texts in parts])
    written = search_keys(stream @ key_readout(bot.bot, "turn_key"))
    np.testing.assert_allclose(written, search_keys(expected), atol=1e-4)


def test_the_tokens_key_is_the_weighted_sum_of_codes_at_about_unit_length(bot):
    chat, said = bot.chat(reach=0), ["GREEN", "TEA", "TRAIN", "TEA"]
    tokenizer = chat.tokenizer
    chat.executor.feed(
        [*tokenizer.opening, *tokenizer.encode(" ".join(said), 9), *tokenizer.closing]
    )
    key = bot.keys(chat.executor.residual)
    weights = words.weights(said, *words.turn_counts(DIALOGS + FACTS))
    expected = sum(weights[word] * np.array(words.code(word, 48)) for word in said)
    expected = expected / math.sqrt(48 * sum(weights[word] ** 2 for word in said))
    np.testing.assert_allclose(key[:48], expected, rtol=0.1, atol=1e-4)
    assert not key[48:96].any()


def test_the_datastore_is_built_once(bot, small_script, monkeypatch):
    monkeypatch.setattr("eliza.retrieval.library.Library._stream", None)
    again = eliza.RetrievalBot(small_script, DIALOGS, facts=FACTS, **SIZES)
    assert again.chat().reply("one green tea please") == 'Hot or "iced"?'


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "needs dialogs or facts"),
        ({"facts": [DIALOGS[3]]}, "no question"),
        ({"dialogs": [DIALOGS[0], dialog("tea", "a", "b")]}, "two dialogs have the id 'tea'"),
    ],
)
def test_what_cannot_be_retrieved_from_is_refused(small_script, given, cause):
    with pytest.raises(ValueError, match=cause):
        eliza.RetrievalBot(small_script, **given)


@pytest.mark.parametrize("text", ['He said " hi " , twice!', '" a', "3.50—ok?"])
def test_pieces_join_to_their_text(text):
    assert "".join(words.pieces(text)) == f" {text}"

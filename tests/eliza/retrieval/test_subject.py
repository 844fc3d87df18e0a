import pytest

from eliza.retrieval.subject import follows_up, requested, topics_of
from knn_lm import Dialog, Turn
from knn_lm.wording import WordCounts, singular, words_of

COUNTS = WordCounts(["Change my order to a large latte with oat milk", "No sugar, make it iced"])


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        ("Cancel my order", True),
        ("Can I pay now?", True),
        ("Cheers", True),
        ("I need a latte", True),
        ("Actually could you make that a large iced latte with soy milk", True),
        ("Are refills free?", True),
        ("Sixteen ounces", True),
        ("Brown sprinkles up top please", True),
        ("I changed my mind, no sugar", True),
        ("What is life for?", False),
        ("So lonely", False),
        ("Can my boss fire me?", False),
        ("Rent keeps rising", False),
        ("My boss shouts", False),
        ("I am miserable", False),
        ("Nobody loves me", False),
        ("Life is hard", False),
        ("You are not very kind but you order the milk about", False),
    ],
)
def test_what_follows_up(text, stays):
    assert follows_up(words_of(text), COUNTS) == stays


def test_a_topic_is_what_many_open_with_and_few_say_later():
    def dialogs(count, *texts):
        return [Dialog("id", tuple(Turn(bool(i % 2), t) for i, t in enumerate(texts)))] * count

    stored = dialogs(30, "Yes, some lattes", "Cream?", "Yes", "Done.")
    stored += dialogs(3, "A cider", "Cream?", "Yes", "Done.")
    assert topics_of(stored) == {singular("latte")}


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Large lattes with milk for Marcus", True),
        ("Is the latte fair trade?", False),
        ("She threw a latte", False),
        ("I spilt a latte", False),
        ("No sugar", False),
    ],
)
def test_what_requests_a_topic(text, asks):
    assert bool(requested(words_of(text), COUNTS, frozenset({singular("latte")}))) == asks

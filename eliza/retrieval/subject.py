"""Whether a turn is on the subject of the dialogs.

No distance tells "Forget it then" from "I am depressed": both are far from all that is stored. What
differs is that the second speaks of the user, in a word that is *strange* to the dialogs.

    Cancel my order      one strange word, and MY is about the order    stays
    Are refills free?    a question                                     stays
    My boss shouts       about oneself, in strange words                leaves
    It is all hopeless   a feeling                                      leaves
    Rent keeps rising    two more strange words than familiar ones      leaves
"""

from collections.abc import Sequence

from knn_lm.data.dialogs import Dialog, exchanges
from knn_lm.wording import PLAIN_WORDS, WordCounts, singular

# A word in under this share of the stored turns is strange.
_STRANGE = 0.0005
# A topic is in this share of the dialogs' openings, and in this many.
_TOPICAL, _TOPICAL_OPENINGS = 0.005, 20
_FRAGMENT, _SHORT = 2, 8


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These lists are model-written.
_ONESELF = _listed("i i'm im i've me myself")
# Next to one of these, "I" or "me" asks for something.
_ASKS_BEFORE = _listed("can could may do should give get let tell show send email for while")
_ASKS_AFTER = _listed("want would will said meant asked ordered changed")
_QUESTION_OPENERS = _listed(
    "can could may will do does did is are any how what what's which when where who"
)
_COURTESIES = _listed("please thanks thank cheers bye instead")
# With one of these, a turn tells of something and does not ask for it.
_TELLING = _listed("is are was were he she they him her them he's she's they're")
_FEELINGS = _listed("""
    feel feels feeling feelings felt life sad unhappy happy lonely alone depressed miserable
    hopeless pointless empty anxious anxiety afraid scared fear panic nervous stress stressed angry
    ashamed guilty tired exhausted exhausting overwhelmed hurt hurts pain cry crying grief hate
    loved worthless nightmare nightmares dream dreams sleep nobody anymore lately
""")


def is_strange(word: str, counts: WordCounts) -> bool:
    return counts.holding[word] < _STRANGE * counts.turns


def raises_the_subject(said: Sequence[str], counts: WordCounts) -> bool:
    """Whether a turn names as much that is familiar as strange. "Any friends?" does not."""
    strange, familiar = _named(said, counts)
    return familiar >= max(1, strange)


def follows_up(said: Sequence[str], counts: WordCounts) -> bool:
    strange, familiar = _named(said, counts)
    if _names_a_feeling(said, counts) or (strange and _speaks_of_oneself(said, counts)):
        return False
    if len(said) > _SHORT:
        return 3 * strange <= familiar
    asks = _is_question(said) or not _COURTESIES.isdisjoint(said)
    return asks or len(said) <= _FRAGMENT or strange < familiar + 2


def topics_of(dialogs: Sequence[Dialog]) -> frozenset[str]:
    """What users open with, and say less often later: "latte", but not "yes". In the singular."""
    inputs = [[said for said, _ in exchanges(dialog) if said] for dialog in dialogs]
    first = WordCounts(text for each in inputs for text in each[:1])
    later = WordCounts(text for each in inputs for text in each[1:])
    least = max(_TOPICAL * first.turns, _TOPICAL_OPENINGS)
    return frozenset(
        singular(word)
        for word, count in first.holding.items()
        if word not in PLAIN_WORDS
        and count >= least
        and count * later.turns > later.holding[word] * first.turns
    )


def requested(said: Sequence[str], counts: WordCounts, topics: frozenset[str]) -> frozenset[str]:
    """The `topics` that a turn asks for, as "latte" in "A latte for Marcus".

    A question has none: a loose match may confirm an order, but it would answer another question.
    """
    tells = _speaks_of_oneself(said, counts) or not _TELLING.isdisjoint(said)
    if tells or _is_question(said) or not follows_up(said, counts):
        return frozenset()
    return topics.intersection(map(singular, said))


def _named(said: Sequence[str], counts: WordCounts) -> tuple[int, int]:
    """Of the words that name something, how many are strange and how many familiar."""
    named = set(said) - PLAIN_WORDS
    strange = sum(is_strange(word, counts) for word in named)
    return strange, len(named) - strange


def _is_question(said: Sequence[str]) -> bool:
    return not _QUESTION_OPENERS.isdisjoint(said[:1])


def _names_a_feeling(said: Sequence[str], counts: WordCounts) -> bool:
    return any(word in _FEELINGS and counts.is_rare(word) for word in said)


def _speaks_of_oneself(said: Sequence[str], counts: WordCounts) -> bool:
    for before, word, after in zip(["", *said], said, [*said[1:], ""], strict=False):
        if word == "my" and is_strange(after, counts) and before not in ("for", "changed"):
            return True
        if word in _ONESELF and before not in _ASKS_BEFORE and after not in _ASKS_AFTER:
            return True
    return False

"""Who answers a turn: a fact, the dialogs or the script. And if the dialogs, with which reply.

The first of these that holds decides:

    the turn asks a fact's question                      that fact
    it nearly does                                       the script
    a reply within reach suits this conversation         the best such reply
    otherwise                                            the script

A follow-up or a request reaches further than other turns, and one that names nothing familiar
less far.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from eliza.retrieval import facts
from eliza.retrieval.archive import Context, Measure, Near
from eliza.retrieval.library import Library
from eliza.retrieval.subject import follows_up, is_strange, raises_the_subject, requested
from knn_lm.choice import Candidate, Choice, choose
from knn_lm.wording import PLAIN_WORDS, singular, words_of

# The squared distance within which the dialogs answer; docs/eliza-retrieval.md says how it was set.
DEFAULT_REACH = 1.0
# As shares of the reach.
_FOLLOW_UP_REACH, _REQUEST_REACH, _OFF_SUBJECT_REACH = 1.9, 1.5, 0.6
# An input this short, such as "Yes" or "That's right", means little without what came before.
_BARE_WORDS = 3
_VOTERS, _TEMPERATURE = 32, 0.22
# A reply is not outvoted by those whose contexts are this much farther.
_CLEAR_LEAD = 0.6
# A voter's question is at least this alike to the input, as a share of the most alike.
_LEAST_LIKENESS = 0.3
_IDENTIFIER = re.compile(r"\d{3}")


class Turn(NamedTuple):
    text: str
    context: Context
    said: str
    """All that either side has said, the script's turns too."""
    key: np.ndarray
    """As the RASP program wrote it."""


def route(turn: Turn, library: Library, reach: float) -> Near | list[Near]:
    """The fact that answers, or else the stored contexts within reach, which may be none."""
    known = library.facts.nearest(turn.key, turn.context.alone()) if library.facts else []
    for fact in known:
        if facts.asks(turn.text, fact.stored.question, fact.stored.reply):
            return fact
    if not library.replies:
        return []
    near = library.replies.nearest(turn.key, turn.context)
    if any(_nearly_asks(turn, fact, near[0], library) for fact in known):
        return []

    return near if reach == math.inf else _within(near, turn.context, library.measure, reach)


def _within(near: list[Near], context: Context, measure: Measure, reach: float) -> list[Near]:
    (said, previous, _), counts = context, measure.counts
    following = bool(previous) and follows_up(said, counts)
    on_subject, named = raises_the_subject(said, counts), set(said) - PLAIN_WORDS
    topics = requested(said, counts, measure.topics)

    def reaches(each: Near) -> bool:
        # A lone question and its answer have no follow-up to offer.
        if following and not each.stored.lone:
            return each.distance <= reach * _FOLLOW_UP_REACH
        if not previous and len(said) <= _BARE_WORDS and not each.stored.opens:
            return False
        same_topic = topics and not topics.isdisjoint(map(singular, each.context.said))
        if same_topic and each.stored.opens and not each.stored.lone:
            return each.distance <= reach * _REQUEST_REACH
        if on_subject:
            return each.distance <= reach
        # "Do you have parking?" is near "Do you have wifi?", and has nothing to do with it.
        related = not named or not named.isdisjoint(each.context.said)
        return related and each.distance <= reach * _OFF_SUBJECT_REACH

    return list(filter(reaches, near))


def whole_reply(turn: Turn, near: list[Near], measure: Measure, always: bool) -> Near | None:
    """The best of the `near` replies. If none suits, None; or if `always`, the best of the rest."""
    known = set(words_of(turn.said))
    suitable = [each for each in near if not _about_another(each, known)]
    # Many a "Yes" in the same situation must not outvote the few who asked for something else.
    likeness = [measure.likeness(turn.context.said, each.context.said) for each in suitable]
    least = _LEAST_LIKENESS * max(likeness, default=0)
    if voters := [each for each, alike in zip(suitable, likeness, strict=True) if alike >= least]:
        choice = _vote(turn, voters, measure)
        if not choice.foreign:
            return voters[choice.place]
    return near[_vote(turn, near, measure).place] if always else None


def _vote(turn: Turn, voters: list[Near], measure: Measure) -> Choice:
    nearest = voters[0].distance
    candidates = [
        Candidate(
            each.stored.reply,
            math.exp((nearest - each.distance) / _TEMPERATURE),
            " ".join(each.stored.turns),
            _precedence(each, turn.context, nearest),
        )
        for each in voters[:_VOTERS]
    ]
    return choose(candidates, turn.said, measure.counts)


def _precedence(each: Near, context: Context, nearest: float) -> int:
    """First this very conversation, then this very question, then those nearly as near as any."""
    if each.context == context:
        return 3
    stands_alone = each.stored.opens or len(context.said) > _BARE_WORDS
    same_cue = each.context.previous == context.previous
    if each.context.said == context.said and (stands_alone or same_cue):
        return 2
    return int(each.distance <= nearest + _CLEAR_LEAD)


def _about_another(each: Near, known: set[str]) -> bool:
    """Whether the question named a number that this chat has not: "It is late" is not generic."""
    return any(_IDENTIFIER.search(word) for word in set(each.context.said) - known)


def _nearly_asks(turn: Turn, fact: Near, dialog: Near, library: Library) -> bool:
    """Whether a turn has some of a fact's words, and is more like it than like any dialog."""
    shared = facts.shared_words(turn.text, fact.stored.question)
    if any(is_strange(word, library.measure.counts) for word in shared):
        return dialog.distance > 0
    return bool(shared) and fact.distance <= min(DEFAULT_REACH, dialog.distance)

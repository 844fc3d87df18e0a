"""Holds compiled weights to the interpreter, and both to recorded replies."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from eliza.bot import Bot
from eliza.conversations import generate_conversation
from eliza.interpreter import Interpreter
from eliza.saved_chat import Talker
from eliza.script import Script
from eliza.synthetic.sampler import sample_conversations
from eliza.synthetic.script import SyntheticScript
from eliza.synthetic.settings import Settings


@dataclass(frozen=True)
class Disagreement:
    """The first turn, counting from 1, on which the replies differ, and the weights' tokens."""

    turn: int
    inputs: Sequence[str]
    replies: dict[str, str]
    tokens: Sequence[str]

    def __str__(self) -> str:
        rows = {
            "input": self.inputs[self.turn - 1],
            **self.replies,
            "tokens": " ".join(self.tokens),
        }
        lines = [f"  {label + ':':13}{text}" for label, text in rows.items()]
        refused = self.replies["weights"].startswith("error: ")
        verdict = "is refused by the model" if refused else "disagrees"
        return "\n".join([f"turn {self.turn} {verdict}", *lines])


def first_disagreement(
    bot: Bot, inputs: Sequence[str], recorded: Sequence[str] | None = None, engine: str = "sparse"
) -> Disagreement | None:
    """Plays one conversation. A turn that both refuse, and that has no record, is an agreement."""
    chat, interpreter = bot.chat(engine), Interpreter(bot.script)
    for turn, text in enumerate(inputs):
        before = len(chat.generated)
        replies = {"interpreter": _reply(interpreter, text), "weights": _reply(chat, text)}
        if recorded is not None:
            replies["recorded"] = recorded[turn]
        said = {None if isinstance(r, ValueError) else tuple(r.split()) for r in replies.values()}
        if len(said) > 1:
            shown = {
                k: f"error: {r}" if isinstance(r, ValueError) else r for k, r in replies.items()
            }
            return Disagreement(turn + 1, inputs, shown, chat.tokens[before:])
    return None


def generated_conversations(
    script: Script | SyntheticScript, count: int, turns: int, seed: int
) -> Iterator[list[str]]:
    """Inputs made from the script itself."""
    if isinstance(script, Script):
        rng = random.Random(seed)
        yield from (generate_conversation(script, rng, turns) for _ in range(count))
        return
    settings = replace(Settings(), seed=seed, num_conversations=count, max_turns=turns)
    for conversation in sample_conversations(script, settings):
        yield [" ".join(turn.words) for turn in conversation]


def _reply(talker: Talker, text: str) -> str | ValueError:
    try:
        return talker.reply(text)
    except ValueError as error:
        return error

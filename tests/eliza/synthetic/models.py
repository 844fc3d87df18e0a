"""Functions from tokens to the next token, built on the interpreter, whose mechanisms are known."""

from functools import lru_cache

from eliza.synthetic.interpreter import SyntheticConversation
from eliza.synthetic.script import literal_prefix


def interpreter_model(script, reads_replies=False):
    """Keeps its state from the inputs alone, or else from what its earlier replies say."""

    @lru_cache(maxsize=1)
    def reply_to(history):
        *parts, last, _ = history.split(".")
        texts = [part.split()[1:] for part in parts]
        conversation = SyntheticConversation(script)
        for words, reply in zip(texts[::2], texts[1::2], strict=True):
            turn = conversation.preview(words)
            rules = script.rules[turn.rule].reassemblies
            used = [at for at, rule in enumerate(rules) if literal_prefix(rule)[:2] == reply[:2]]
            if reads_replies and used and turn.recalled is not None:
                continue  # a null reply where a dequeue was due
            conversation.commit(turn)
            if reads_replies and used and turn.rule != script.null_rule:
                conversation.matches[turn.rule] = used[0] + 1
        return [*conversation.preview(last.split()[1:]).reply, "."]

    def next_token(tokens):
        assert tokens[0] == "$"
        history, _, said = " ".join(tokens[1:]).rpartition("E")
        return reply_to(history)[len(said.split())]

    return next_token

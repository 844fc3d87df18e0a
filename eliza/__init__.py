"""ELIZA scripts, their interpreter, and chats with the transformers compiled from them."""

from typing import TYPE_CHECKING

from compiler.exports import lazy_exports

if TYPE_CHECKING:
    from eliza.bot import Bot, load_bot
    from eliza.chat import Chat
    from eliza.compiling import compile_script
    from eliza.interpreter import Interpreter
    from eliza.loading import load_script
    from eliza.parser import ScriptError
    from eliza.retrieval.bot import RetrievalBot
    from eliza.synthetic.counterfactual import counterfactual
    from eliza.synthetic.evaluation import evaluate

__all__ = [
    "Bot",
    "Chat",
    "Interpreter",
    "RetrievalBot",
    "ScriptError",
    "compile_script",
    "counterfactual",
    "evaluate",
    "load_bot",
    "load_script",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "bot": ["Bot", "load_bot"],
        "chat": ["Chat"],
        "compiling": ["compile_script"],
        "interpreter": ["Interpreter"],
        "loading": ["load_script"],
        "parser": ["ScriptError"],
        "retrieval.bot": ["RetrievalBot"],
        "synthetic.counterfactual": ["counterfactual"],
        "synthetic.evaluation": ["evaluate"],
    },
)

"""Retrieval-augmented dialog generation: a Transformer-XL, a datastore and a kNN-LM decoder."""

from typing import TYPE_CHECKING

from compiler.exports import lazy_exports

if TYPE_CHECKING:
    from knn_lm.chat import Chat
    from knn_lm.corpus import load_corpus
    from knn_lm.datastore import Datastore
    from knn_lm.decoder import Decoding, Model, Prediction, generate
    from knn_lm.dialogs import Dialog, Turn, read_dialogs
    from knn_lm.evaluation import evaluate, tuned_decoding
    from knn_lm.indexing import build_datastore, edit_datastore, open_datastore
    from knn_lm.run import Run
    from knn_lm.settings import PRESETS, Settings
    from knn_lm.shards import Entries
    from knn_lm.training import train

__all__ = [
    "PRESETS",
    "Chat",
    "Datastore",
    "Decoding",
    "Dialog",
    "Entries",
    "Model",
    "Prediction",
    "Run",
    "Settings",
    "Turn",
    "build_datastore",
    "edit_datastore",
    "evaluate",
    "generate",
    "load_corpus",
    "open_datastore",
    "read_dialogs",
    "train",
    "tuned_decoding",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "chat": ["Chat"],
        "corpus": ["load_corpus"],
        "datastore": ["Datastore"],
        "decoder": ["Decoding", "Model", "Prediction", "generate"],
        "dialogs": ["Dialog", "Turn", "read_dialogs"],
        "evaluation": ["evaluate", "tuned_decoding"],
        "indexing": ["build_datastore", "edit_datastore", "open_datastore"],
        "run": ["Run"],
        "settings": ["PRESETS", "Settings"],
        "shards": ["Entries"],
        "training": ["train"],
    },
)

"""Retrieval-augmented dialog generation: a Transformer-XL, a datastore and a kNN-LM decoder."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knn_lm.chat import Chat as Chat
    from knn_lm.corpus import load_corpus as load_corpus
    from knn_lm.datastore import Datastore as Datastore
    from knn_lm.decoder import Decoding as Decoding
    from knn_lm.decoder import Model as Model
    from knn_lm.decoder import Prediction as Prediction
    from knn_lm.decoder import generate as generate
    from knn_lm.dialogs import Dialog as Dialog
    from knn_lm.dialogs import Turn as Turn
    from knn_lm.dialogs import read_dialogs as read_dialogs
    from knn_lm.evaluation import evaluate as evaluate
    from knn_lm.evaluation import tuned_decoding as tuned_decoding
    from knn_lm.indexing import build_datastore as build_datastore
    from knn_lm.indexing import edit_datastore as edit_datastore
    from knn_lm.indexing import open_datastore as open_datastore
    from knn_lm.run import Run as Run
    from knn_lm.settings import PRESETS as PRESETS
    from knn_lm.settings import Settings as Settings
    from knn_lm.shards import Entries as Entries
    from knn_lm.training import train as train

# Imported on first use: JAX and FAISS take seconds to load.
_EXPORTS = {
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
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

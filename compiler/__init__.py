"""Compiles RASP programs to transformer weights: exact, or refused."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compiler.driver import compile_language_model, compile_rasp_to_model
    from compiler.errors import CompileError, InputError
    from compiler.evaluator import evaluate
    from compiler.model import Model
    from compiler.modelfile import load
    from compiler.programs import Program
    from compiler.verification import Mismatch, verify

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "InputError",
    "Mismatch",
    "Model",
    "Program",
    "compile_language_model",
    "compile_rasp_to_model",
    "evaluate",
    "load",
    "verify",
]

# Imported on first use, so that running a saved model loads neither tracr nor JAX.
_HOMES = {
    "CompileError": "errors",
    "InputError": "errors",
    "Mismatch": "verification",
    "Model": "model",
    "Program": "programs",
    "compile_language_model": "driver",
    "compile_rasp_to_model": "driver",
    "evaluate": "evaluator",
    "load": "modelfile",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'compiler' has no attribute {name!r}")
    return getattr(import_module(f"compiler.{_HOMES[name]}"), name)

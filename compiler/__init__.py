"""Compiles RASP programs to transformer weights: exact, or refused."""

from typing import TYPE_CHECKING

from compiler.exports import lazy_exports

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

__getattr__ = lazy_exports(
    __name__,
    {
        "driver": ["compile_language_model", "compile_rasp_to_model"],
        "errors": ["CompileError", "InputError"],
        "evaluator": ["evaluate"],
        "model": ["Model"],
        "modelfile": ["load"],
        "programs": ["Program"],
        "verification": ["Mismatch", "verify"],
    },
)

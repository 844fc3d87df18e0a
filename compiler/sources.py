"""Which line of which file each expression came from."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from tracr.rasp import rasp

_PLUMBING = (rasp.__file__, str(Path(__file__).with_name("ops.py")))


@contextmanager
def recording_sources() -> Iterator[None]:
    """Expressions built in this block remember their line. tracr has no hook, so it is patched."""
    original = rasp.RASPExpr.__init__

    def record(expr: rasp.RASPExpr) -> None:
        original(expr)
        frame: FrameType = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename in _PLUMBING:
            frame = frame.f_back
        vars(expr).setdefault("source", (frame.f_code.co_filename, frame.f_lineno))

    rasp.RASPExpr.__init__ = record
    try:
        yield
    finally:
        rasp.RASPExpr.__init__ = original


def source_of(expr: rasp.RASPExpr) -> tuple[str, int] | None:
    """The recorded file and line, or else those of the function that the expression applies."""
    if "source" in vars(expr):
        return vars(expr)["source"]
    code = getattr(getattr(expr, "f", None) or getattr(expr, "predicate", None), "__code__", None)
    if code is None or code.co_filename in _PLUMBING:
        return None
    return code.co_filename, code.co_firstlineno

"""Explanations as one self-contained page."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files

from compiler.inspection.page import framed
from eliza.explain.explanation import Explanation


def explain_page(turns: Sequence[Explanation], title: str) -> str:
    assets = [files(__package__) / "assets" / name for name in ("explain.css", "explain.js")]
    return framed(title, {"title": title, "turns": list(map(asdict, turns))}, assets)

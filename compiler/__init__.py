"""Compiles RASP programs to transformer weights: exact, or refused."""

__version__ = "0.1.0"

"""The programs that `raspc` knows by name, through the `rasp_eliza.programs` entry point."""

from collections.abc import Callable

from compiler import Program
from rasp_programs import classics, mechanisms

PROGRAMS: dict[str, Callable[[], Program]] = {
    "reverse": classics.reverse,
    "histogram": classics.histogram,
    "sort": classics.sort,
    "dyck": classics.dyck,
    "induction": classics.induction,
    "addition": classics.addition,
    "matching": mechanisms.matching_alone,
    "copying": mechanisms.copying_alone,
    "cycling": mechanisms.cycling_alone,
    "memory": mechanisms.memory_alone,
}

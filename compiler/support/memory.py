"""Refuses work that cannot fit in memory, which would otherwise hang or be killed halfway."""

import gc
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from compiler.support.errors import InputError

# Less than this is taken without asking the system.
_LITTLE = 2**26
_GROUP = Path("/sys/fs/cgroup")


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raises `InputError` unless `needed` more bytes are to be had."""
    if needed > _LITTLE and needed > (free := available()):
        raise InputError(
            f"{what} would take {needed / 1e9:,.2f} GB of memory, and {max(free, 0) / 1e9:,.2f} GB "
            f"is free; {remedy}"
        )


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that keeps nearly all it makes, which Python's collector would walk many times."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def available() -> float:
    """The least that the machine, a container and `ulimit -v` leave, as far as they tell."""
    return min(_rooms(), default=math.inf)


def _rooms() -> Iterator[int]:
    with suppress(AttributeError, OSError, ValueError):
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        yield 1024 * sum(_number("/proc/meminfo", name) for name in ("MemAvailable", "SwapFree"))
    with suppress(OSError, ValueError):
        yield _number(_GROUP / "memory.max", "") - _number(_GROUP / "memory.stat", "anon")
    with suppress(OSError, ValueError):
        used = 1024 * _number("/proc/self/status", "VmSize")
        yield _number("/proc/self/limits", "Max address space") - used


def _number(path: str | Path, name: str) -> int:
    """The number after `name`. Where there is no limit, there is a word instead."""
    if found := re.search(rf"^{name}\b:?\s*(\d+)", Path(path).read_text(), re.MULTILINE):
        return int(found[1])
    raise ValueError(name)

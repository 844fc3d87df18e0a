"""Gives each dimension of a blueprint a layer.

A *job* is what one head or MLP must write together: a one-hot variable, or else one dimension. The
depth is that of the longest chain of jobs. Dense weights are padded to the widest attention and the
widest MLP, so jobs with slack are spread over the layers.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from compiler.ir.blueprint import (
    Attended,
    Blueprint,
    Embedded,
    Rectified,
    layers_until,
    next_attention,
    next_mlp,
)
from compiler.ir.linear import Linear

# Multiples of the mean load to try as a layer's capacity.
_CAPACITIES = (1.0, 1.2, 1.5, 2.0, 3.0)
# A one-hot model with more dense parameters than this may take more layers, if that shrinks it.
_LARGE = 2**27
# Its units are then spread over at most about this many times the fewest layers.
_DEEPER = 6
_AFTER = {Attended: next_attention, Rectified: next_mlp}


@dataclass(frozen=True)
class Stage:
    """One layer: each head's attention and the dimensions that it writes, and those of the MLP."""

    heads: tuple[tuple[int, tuple[int, ...]], ...]
    mlp: tuple[int, ...]


@dataclass(frozen=True)
class Schedule:
    """No head has more slots, or writes more dimensions, than `key_size`."""

    stages: tuple[Stage, ...]
    key_size: int


def schedule(blueprint: Blueprint) -> Schedule:
    scheduler = _Scheduler(blueprint)
    stages, size = scheduler.shallowest(_CAPACITIES[0]), scheduler.padded_size
    if scheduler.has_slack:
        others = map(scheduler.shallowest, _CAPACITIES[1:])
        stages = min(dict.fromkeys([stages, *others]), key=size)
    if blueprint.encoding == "one-hot" and size(stages) > _LARGE:
        deeper = itertools.starmap(scheduler.narrowest, itertools.product((1, 2, 3), (1, 1.5, 2)))
        stages = min(stages, *deeper, key=size)
    return Schedule(stages, scheduler.key_size)


def _jobs(blueprint: Blueprint) -> list[tuple[int, ...]]:
    """Each after those that it reads."""
    jobs: dict[int | str, list[int]] = defaultdict(list)
    for number, definition in enumerate(blueprint.dimensions):
        alone = definition.label is None or isinstance(definition.source, Embedded)
        jobs[number if alone else definition.variable].append(number)
    return sorted(map(tuple, jobs.values()), key=max)


def _key_size(blueprint: Blueprint, jobs: Iterable[tuple[int, ...]]) -> int:
    slots = max((len(attention.slots) for attention in blueprint.attentions), default=1)
    if blueprint.encoding == "compact":
        # A power of four, so that dividing scores by its square root is exact.
        return 4 ** math.ceil(math.log2(max(slots, 1)) / 2)
    fetched = (job for job in jobs if isinstance(blueprint.dimensions[job[0]].source, Attended))
    return max([slots, *map(len, fetched)])


class _Scheduler:
    """List scheduling: a sublayer takes what is due, then what is due soonest while it has room."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.jobs, self.width = _jobs(blueprint), len(blueprint.dimensions)
        job_of = {dimension: number for number, job in enumerate(self.jobs) for dimension in job}
        sources = [[blueprint.dimensions[d].source for d in job] for job in self.jobs]
        self.reads = [
            frozenset(map(job_of.__getitem__, blueprint.reads(*job))) for job in self.jobs
        ]
        self.earliest: list[int] = []
        for (source, *_), reads in zip(sources, self.reads, strict=True):
            ready = max(map(self.earliest.__getitem__, reads), default=0)
            after = _AFTER.get(type(source))
            self.earliest.append(after(ready) if after else 0)
        self.layers = layers_until(max(self.earliest))
        self.key_size = _key_size(blueprint, self.jobs)

        self.due = [2 * self.layers] * len(sources)
        for job in reversed(range(len(sources))):
            # Attention runs at odd times and MLPs at even ones.
            self.due[job] -= (self.due[job] - self.earliest[job]) % 2
            for read in self.reads[job]:
                if self.due[read] >= self.due[job]:
                    self.due[read] = self.due[job] - 1

        self.by_head: dict[int, list[int]] = defaultdict(list)
        self.units: dict[int, set[int]] = defaultdict(set)
        unit_numbers: dict[Linear, int] = {}
        for job in sorted(range(len(sources)), key=self.due.__getitem__):
            if isinstance(first := sources[job][0], Attended):
                self.by_head[first.head].append(job)
            for source in sources[job]:
                if isinstance(source, Rectified):
                    forms = (form for form, _ in source.units)
                    self.units[job] |= {
                        unit_numbers.setdefault(f, len(unit_numbers)) for f in forms
                    }
        self._job_of = job_of
        self._all_heads = sum(len(self._split(jobs)) for jobs in self.by_head.values())
        self._all_units = len(unit_numbers)

    @property
    def has_slack(self) -> bool:
        """Whether any job has a choice of layer."""
        return any(0 < time < due for time, due in zip(self.earliest, self.due, strict=True))

    def shallowest(self, capacity: float) -> tuple[Stage, ...]:
        """In the fewest layers, which aim at `capacity` times the mean load."""
        head_room = math.ceil(capacity * self._all_heads / self.layers)
        unit_room = capacity * self._all_units / self.layers
        return self._run(head_room, unit_room, on_time=True)

    def narrowest(self, heads: int, capacity: float) -> tuple[Stage, ...]:
        """In as many layers as it takes, of so many heads and `capacity` times the largest job.

        Each layer pays for its heads, so small jobs are not spread over ever more layers.
        """
        least = self._all_units / (_DEEPER * self.layers)
        largest = max([least, *map(len, self.units.values())])
        return self._run(heads, capacity * largest, on_time=False)

    def padded_size(self, stages: tuple[Stage, ...]) -> int:
        """About how many dense parameters the layers have."""
        heads = max(len(stage.heads) for stage in stages)
        units = max(self._unit_count({self._job_of[d] for d in stage.mlp}) for stage in stages)
        return 2 * len(stages) * self.width * (2 * heads * self.key_size + units)

    def _run(self, head_room: int, unit_room: float, on_time: bool) -> tuple[Stage, ...]:
        done, stages = {job for job, time in enumerate(self.earliest) if time == 0}, list[Stage]()
        while len(done) < len(self.jobs) or not stages:
            time = 2 * len(stages) + 1
            heads = self._attention(time if on_time else None, done, head_room)
            done.update(job for written in heads.values() for job in written)
            mlp = self._mlp(time + 1 if on_time else None, done, unit_room)
            done.update(mlp)
            split = [(head, part) for head, jobs in heads.items() for part in self._split(jobs)]
            stages.append(Stage(tuple(split), tuple(d for job in mlp for d in self.jobs[job])))
        return tuple(stages)

    def _attention(self, time: int | None, done: set[int], room: int) -> dict[int, list[int]]:
        """With no `time`, nothing is due, and the room is never exceeded."""
        waiting = [[job for job in jobs if job not in done] for jobs in self.by_head.values()]
        placed: dict[int, list[int]] = {}
        for head, left in sorted(
            ((head, left) for head, left in zip(self.by_head, waiting, strict=True) if left),
            key=lambda pair: self.due[pair[1][0]],
        ):
            ready = [job for job in left if self.reads[job] <= done]
            while time is None and ready and len(self._split(ready)) > room:
                ready.pop()
            # A head runs early only if it can do all its work, so that it is not run twice.
            spare = ready == left and len(self._split(ready)) <= room
            if self.due[left[0]] == time or spare or (time is None and ready):
                placed[head] = ready
                room -= len(self._split(ready))
        return placed

    def _mlp(self, time: int | None, done: set[int], room: float) -> list[int]:
        placed, units = [], set[int]()
        for job in itertools.filterfalse(done.__contains__, self.units):
            if not self.reads[job] <= done:
                continue
            own = self.units[job]
            added = len(own - units)
            if self.due[job] == time or not added or len(units) + added <= room:
                placed.append(job)
                units |= own
        return placed

    def _split(self, jobs: list[int]) -> list[tuple[int, ...]]:
        """A head with more values than fit is repeated."""
        parts: list[tuple[int, ...]] = []
        for job in jobs:
            if parts and len(parts[-1]) + len(self.jobs[job]) <= self.key_size:
                parts[-1] += self.jobs[job]
            else:
                parts.append(self.jobs[job])
        return parts

    def _unit_count(self, jobs: Iterable[int]) -> int:
        return len(set().union(*(self.units[job] for job in jobs)))

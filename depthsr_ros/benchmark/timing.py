"""The one timing routine, and rows that hold a figure against its target."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from depthsr_ros.evaluation.tables import Row

MIN_ROUNDS = 3


@dataclass(frozen=True)
class Job:
    """`call` is timed on each of `inputs` in turn."""

    name: str
    call: Callable[[Any], Any]
    inputs: Sequence[Any]


@dataclass(frozen=True)
class Target:
    relation: Literal["≥", "≤"]
    bound: float

    def verdict(self, value: float) -> Row:
        met = value >= self.bound if self.relation == "≥" else value <= self.bound
        return {"target": f"{self.relation} {self.bound:g}", "met": "yes" if met else "no"}


def median_ms(jobs: Sequence[Job], seconds: float) -> list[float]:
    """The median time of each job, over whole passes through the inputs that last `seconds` or more.

    Jobs take turns call by call, so that a change in the machine's load falls on all of them alike.
    """
    for job in jobs:
        job.call(job.inputs[0])  # Compiles kernels and fills tables.
    samples: list[list[float]] = [[] for _ in jobs]
    pass_length = max(len(job.inputs) for job in jobs)
    rounds, deadline = 0, time.perf_counter() + seconds
    while rounds < MIN_ROUNDS or rounds % pass_length or time.perf_counter() < deadline:
        for job, times in zip(jobs, samples, strict=True):
            value = job.inputs[rounds % len(job.inputs)]
            start = time.perf_counter()
            job.call(value)
            times.append(time.perf_counter() - start)
        rounds += 1
    return [1000 * statistics.median(times) for times in samples]


def faster_than(peer: Job, job: Job, seconds: float, target: Target | None = None) -> Row:
    ms, peer_ms = median_ms([job, peer], seconds)
    row = {
        "work": job.name,
        "time_ms": ms,
        "peer": peer.name,
        "peer_ms": peer_ms,
        "times_faster": peer_ms / ms,
    }
    return {**row, **(target.verdict(peer_ms / ms) if target else {})}


def relative_to(reference: Job, job: Job, seconds: float, target: Target | None = None) -> Row:
    ms, reference_ms = median_ms([job, reference], seconds)
    ratio = ms / reference_ms
    row = {"work": job.name, "time_ms": ms, "reference": reference.name, "reference_ms": reference_ms}
    return {**row, "times_as_long": ratio, **(target.verdict(ratio) if target else {})}


def measured(work: str, figure: str, value: float, target: Target | None = None) -> Row:
    return {"work": work, "figure": figure, "value": value, **(target.verdict(value) if target else {})}

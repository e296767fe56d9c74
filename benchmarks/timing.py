"""Clocks and memory gauges that the races share."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

SETTLE = 0.1  # seconds to wait for the last entrant's idle threads to stop spinning


def best_of(count: int, call: Callable[[], Any]) -> tuple[float, Any]:
    """The least of `count` timings, and the last call's result."""
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def best_within(budget: float, call: Callable[[], Any]) -> tuple[float, Any]:
    """The same, over as many calls as it takes to spend `budget` seconds, and at most 20."""
    time.sleep(SETTLE)
    seconds: list[float] = []
    while sum(seconds) < budget and len(seconds) < 20:
        taken, result = best_of(1, call)
        seconds.append(taken)
    return min(seconds), result


def peak_mb(call: Callable[[], Any]) -> float:
    """The most memory that a call has allocated at one time, whether or not it touched it all."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6

"""How everything is timed.

The timers of a row run in interleaved rounds, so that a slow moment of the machine falls on all
alike. Each reports its best round, the one least disturbed.
"""

import asyncio
import gc
import inspect
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 61
ROUND_SECONDS = 0.015
LOOP = asyncio.new_event_loop()

Timer = Callable[[int], float]
"""Runs its work so many times, and gives the seconds that took."""


def output_of(function: Callable[[Any], Any], argument: Any) -> Any:
    output = function(argument)
    return LOOP.run_until_complete(output) if inspect.isawaitable(output) else output


def timer(function: Callable[[Any], Any], argument: Any) -> Timer:
    async def awaiting(count: int) -> None:
        for _ in range(count):
            await function(argument)

    def run(count: int) -> float:
        start = time.perf_counter()
        if inspect.iscoroutinefunction(function):
            LOOP.run_until_complete(awaiting(count))
        else:
            for _ in range(count):
                function(argument)
        return time.perf_counter() - start

    return run


def race(timers: dict[str, Timer], rounds: int = ROUNDS) -> dict[str, float]:
    counts = {}
    for name, run in timers.items():
        count = 1
        run(count)
        while run(count) < ROUND_SECONDS:
            count *= 2
        counts[name] = count
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, run in timers.items():
            gc.collect()
            times[name].append(run(counts[name]) / counts[name])
    return {name: min(each) for name, each in times.items()}


def show(seconds: float) -> str:
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"

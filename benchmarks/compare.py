"""fntools beside its peers and the floor: `make bench`. It prints Markdown tables.

Each row runs in interleaved rounds, so that a slow moment of the machine falls on all alike, and
reports the best round, the one least disturbed. Outputs are checked before anything is timed.
"""

import asyncio
import gc
import inspect
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import workloads
from contenders import FLOOR, FNTOOLS, PEERS, SMOLAGENTS_STARTUP
from packaging.requirements import Requirement

import fntools

ROUNDS = 61
ROUND_SECONDS = 0.015
ALL = [FNTOOLS, FLOOR, *PEERS]
LOOP = asyncio.new_event_loop()

Timer = Callable[[int], float]
"""Runs its work so many times, and gives the seconds that took."""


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


def checked(call: Callable[[str], Any], work: workloads.Workload) -> Timer:
    output = call(work.text)
    text = LOOP.run_until_complete(output) if inspect.isawaitable(output) else output
    assert json.loads(text) == work.expected, text
    return timer(call, work.text)


def calls(work: workloads.Workload, contenders: list[Any] = ALL) -> dict[str, Timer]:
    timers = {}
    for each in contenders:
        path = each.call if work is workloads.SYNC else each.acall
        call = path and path(each.build(work.function))
        if call:
            timers[each.name] = checked(call, work)
    return timers


def startups(folder: Path) -> dict[str, Timer]:
    def program(name: str, body: str) -> Timer:
        path = folder / f"start_{name.replace(' ', '_')}.py"
        path.write_text(f"{inspect.getsource(workloads.add)}\nTEXT = {workloads.PAIR!r}\n{body}\n")
        return timer(lambda _: subprocess.run([sys.executable, path], check=True), None)

    bodies = {each.name: each.startup for each in ALL} | {"smolagents": SMOLAGENTS_STARTUP}
    return {name: program(name, body) for name, body in bodies.items()}


def show(seconds: float) -> str:
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


def row(label: str, figures: dict[str, float], unit: Callable[[float], str] = show) -> None:
    peers = {name: value for name, value in figures.items() if name not in ("fntools", "floor")}
    best = min(peers, key=peers.__getitem__)
    cells = [unit(figures[each.name]) if each.name in figures else "" for each in ALL]
    lead = f"{peers[best] / figures['fntools']:.2f}×"
    lead += f" ({best}, {unit(peers[best])})" if best == "smolagents" else ""
    print(f"| {label} | {lead} | {' | '.join(cells)} |", flush=True)


def bytes_per_tool(contender: Any) -> float:
    def used_tool() -> Any:
        tool = contender.build(workloads.add)
        if contender.call:
            contender.call(tool)(workloads.PAIR)
        return tool

    used_tool()
    gc.collect()
    tracemalloc.start()
    tools = [used_tool() for _ in range(200)]
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(tools)


def installed_bytes(name: str) -> float:
    """The size of a distribution with all that it needs, without bytecode."""
    wanted, files = [Requirement(name)], set()
    for requirement in wanted:
        found = metadata.distribution(requirement.name)
        files |= {Path(str(file.locate())) for file in found.files or ()}
        for each in map(Requirement, found.requires or ()):
            extras = ["", *requirement.extras]
            applies = not each.marker or any(each.marker.evaluate({"extra": e}) for e in extras)
            wanted += [each] if applies and each not in wanted else []
    if name == "fntools-llm":  # It is installed in place.
        files |= set(Path(fntools.__file__).parent.rglob("*.py"))
    return sum(file.stat().st_size for file in files if file.suffix != ".pyc" and file.is_file())


def own_paths() -> dict[str, Timer]:
    add, work = fntools.tool(workloads.add), workloads.SYNC
    given = fntools.FunctionTool.new("add", "", add.parameters, lambda data: data["a"] + data["b"])
    registry, mapping = fntools.ToolRegistry([add]), json.loads(work.text)
    paths: dict[str, Callable[[str], Any]] = {
        "`add(a, b)`, as above": lambda text: add.call(text).text,
        "from a mapping": lambda _: add.call(mapping).text,
        "through a registry": lambda text: registry.call("add", text).text,
        "as a JSON Schema tool": lambda text: given.call(text).text,
        "with a value repaired": lambda _: add.call('{"a": "1", "b": 2}').text,
        "with its text repaired": lambda _: add.call("{'a': 1, 'b': 2,}").text,
        "refused, with two problems": lambda _: str(1 + len(add.call('{"a": "x"}').error.problems)),  # type: ignore[union-attr]
    }
    options: dict[str, Any] = {"a cache hit": {"cacheable": True}, "with a timeout": {"timeout": 5}}
    paths |= {label: FNTOOLS.call(add.replace(**each)) for label, each in options.items()}  # type: ignore[misc]
    paths["an async function under `call`"] = FNTOOLS.call(fntools.tool(workloads.add_async))  # type: ignore[misc]
    timers = {label: checked(path, work) for label, path in paths.items()}
    structs = calls(workloads.STRUCTS, [FNTOOLS, FLOOR])
    return timers | {f"{workloads.STRUCTS.label}, {name}": run for name, run in structs.items()}


def main() -> None:
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    gc.freeze()  # Or each full collection would scan all these libraries' modules.
    print(f"| work | lead | {' | '.join(each.name for each in ALL)} |\n|{'---|' * (len(ALL) + 2)}")
    for work in (workloads.SYNC, *workloads.ASYNC):
        row(work.label, race(calls(work)))
    builds = {each.name: timer(each.build, workloads.add) for each in (FNTOOLS, *PEERS)}
    row("building a tool with a docstring", race(builds))
    with tempfile.TemporaryDirectory() as folder:
        row("start, import, first tool and first call", race(startups(Path(folder)), 11))
    # The least of three, as Python now and then rebuilds a table of its own, of some megabytes.
    memory = {each.name: min(map(bytes_per_tool, [each] * 3)) for each in (FNTOOLS, *PEERS)}
    row("Python heap per tool", memory, lambda size: f"{size / 2**10:.1f} KiB")
    names = [
        "fntools-llm",
        "msgspec",
        "pydantic-ai-slim",
        "anthropic",
        "mcp",
        "openai-agents",
        "langchain-core",
    ]
    sizes = {each.name: installed_bytes(name) for each, name in zip(ALL, names, strict=True)}
    row("installed, with dependencies", sizes, lambda size: f"{size / 2**20:.1f} MiB")
    print("\n| other paths | time |\n|---|---|")
    for label, seconds in race(own_paths()).items():
        print(f"| {label} | {show(seconds)} |")


if __name__ == "__main__":
    main()

"""A tool's cache: bounded, with a time to live, and one shared run for concurrent equal calls."""

from __future__ import annotations

import contextvars
import datetime as dt
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from fntools._concurrency import loops
from fntools._concurrency.waiting import Waiter
from fntools._run.runner import Clock
from fntools._types import ToolResult

MAX_ENTRIES = 1024


def cache_key(input: Any, hidden: Mapping[str, Any]) -> Hashable | None:
    """What equal calls have in common, or None if this call cannot be cached."""
    try:
        key = _snapshot(input), frozenset((name, type(v), v) for name, v in hidden.items())
        hash(key)
    except Exception:
        return None
    return key


def _snapshot(value: Any) -> object:
    """Equal only for values that a function cannot tell apart: 1, 1.0 and True all differ."""
    kind = type(value)
    if kind is str or kind is int or value is None:
        return value
    if isinstance(value, dict):
        return kind, frozenset((_snapshot(key), _snapshot(item)) for key, item in value.items())
    if isinstance(value, list | tuple | deque):
        return kind, tuple(map(_snapshot, value))
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(_snapshot, value))
    if isinstance(value, float | dt.datetime | dt.time | bytearray) or kind.__name__ == "Decimal":
        return kind, repr(value)
    names = (
        getattr(kind, "__struct_fields__", None)
        or getattr(kind, "__pydantic_fields__", None)
        or getattr(kind, "__dataclass_fields__", None)
        or [each.name for each in getattr(kind, "__attrs_attrs__", ())]
    )
    if names or hasattr(kind, "__struct_fields__"):
        state = getattr(value, "__dict__", None) or {}
        fields = {name: getattr(value, name, None) for name in names}
        return (
            kind,
            _snapshot(state | fields),
            _snapshot(getattr(value, "__pydantic_fields_set__", None)),
        )
    return kind, value


class _SharedRun(NamedTuple):
    """A run under way. Its future gives None if its caller was cancelled."""

    future: Future[ToolResult | None]
    blocked: frozenset[int]
    """The loops that stand still until it is done, and that it therefore cannot need."""


_enclosing_runs: contextvars.ContextVar[tuple[_SharedRun, ...]] = contextvars.ContextVar(
    "fntools.leading", default=()
)


class Cache:
    def __init__(self, ttl: float | None) -> None:
        self._ttl = math.inf if ttl is None else ttl
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[float, ToolResult]] = OrderedDict()
        self._running: dict[Hashable, _SharedRun] = {}

    def clear(self) -> None:
        """Forget the results, and those of the runs that are under way."""
        with self._lock:
            self._entries.clear()
            self._running.clear()

    async def get(
        self,
        waiter: Waiter,
        key: Hashable,
        compute: Callable[[], Awaitable[ToolResult]],
        clock: Clock,
    ) -> tuple[ToolResult, bool]:
        """The result for `key`, and whether it came from another call's run."""
        blocked = loops.current_caller(blocking=waiter.blocks).blocked
        while True:
            with self._lock:
                entry = self._entries.pop(key, None)
                if entry is not None and time.monotonic() < entry[0]:
                    self._entries[key] = entry
                    return entry[1], True
                shared = self._running.get(key)
                if shared is None:
                    shared = self._running[key] = _SharedRun(Future(), blocked)
                    break
            # That run may be waiting for this very call, or for a loop that this call blocks.
            if shared in _enclosing_runs.get() or not blocked <= shared.blocked:
                return await compute(), False
            await waiter.wait(shared.future)
            result = shared.future.result()
            if result is not None:
                return result, not result.is_error
        return await self._lead(key, shared, compute), False

    async def _lead(
        self, key: Hashable, shared: _SharedRun, compute: Callable[[], Awaitable[ToolResult]]
    ) -> ToolResult:
        result, led = None, _enclosing_runs.get()
        _enclosing_runs.set((*led, shared))
        try:
            result = await compute()
            return result
        finally:
            _enclosing_runs.set(led)
            with self._lock:
                if self._running.get(key) is shared:
                    del self._running[key]
                    if result is not None and not result.is_error:
                        self._entries[key] = time.monotonic() + self._ttl, result
                    if len(self._entries) > MAX_ENTRIES:
                        self._entries.popitem(last=False)
            shared.future.set_result(result)

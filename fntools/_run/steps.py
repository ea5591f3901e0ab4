"""Finishing a function's value: reading iterators, awaiting, and applying the `then` steps."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

from fntools._concurrency.waiting import AWAITING, call_user_function
from fntools._values import iterators
from fntools._values.iterator_kinds import has_own_methods, is_async_iterator, is_iterator, is_query
from fntools._values.iterators import TimeCheck
from fntools._values.nested import PLAIN_TYPES

Steps: TypeAlias = tuple[Callable[[Any], Any], ...]
PartialRun: TypeAlias = tuple[Any, Steps]
"""A value, and the steps that are still to be applied to it."""


def is_pending(value: Any) -> bool:
    """Tell whether `value` needs an event loop: it is awaitable, or an async iterator."""
    kind = type(value)
    return kind not in PLAIN_TYPES and (inspect.isawaitable(value) or is_async_iterator(kind))


def apply_sync_steps(
    value: Any, steps: Steps, check: TimeCheck = None, *, on_loop: bool = False
) -> PartialRun:
    """Read iterators and apply the steps, until that is done or `value` is pending.

    With `on_loop`, also stop at a query, and leave nested iterators unread.
    """
    while steps:
        kind: Any = type(value)
        if kind not in PLAIN_TYPES:
            if _must_await(value) or (on_loop and is_query(kind)):
                return value, steps
            if is_iterator(kind) and not has_own_methods(value):
                value = iterators.read_for_step(value, check)
        step, steps = steps[0], steps[1:]
        value = step(value) if check is None else _apply_in_time(step, value, check)
    kind = type(value)
    if kind not in PLAIN_TYPES and is_iterator(kind) and not (on_loop and is_query(kind)):
        value = iterators.read(value, check)
    # With no timeout the stringify stage reads them, and plain values pay nothing.
    if check is not None and not on_loop:
        value = iterators.read_nested(value, check)
    return value, steps


def _must_await(value: Any) -> bool:
    """Tell whether a step has to wait for `value`. It is given an async cursor as it is."""
    if inspect.isawaitable(value):
        return True
    return is_pending(value) and not has_own_methods(value)


def _apply_in_time(step: Callable[[Any], Any], value: Any, check: Callable[[], None]) -> Any:
    check()
    value = step(value)
    if not is_pending(value):
        check()  # A step that blocks the event loop cannot be interrupted, so judge it afterwards.
    return value


async def apply_steps(value: Any, steps: Steps, check: TimeCheck = None) -> Any:
    """Read iterators, await awaitables and apply all the steps. Return the final value."""
    while True:
        value, steps = apply_sync_steps(value, steps, check, on_loop=True)
        kind: Any = type(value)
        if kind not in PLAIN_TYPES and is_query(kind):
            value, steps = await _on_thread(apply_sync_steps, value, steps, check)
        if type(value) in PLAIN_TYPES or not is_pending(value):
            return value if check is None else await read_nested_on_loop(value, check)
        if inspect.isawaitable(value):
            value = await value
        else:
            value = await iterators.read_async(value, check, for_step=bool(steps))


async def read_nested_on_loop(value: Any, check: TimeCheck) -> Any:
    """Return `value` with all its iterators read. A query is read on a worker thread."""
    if iterators.holds_iterator(value):
        if iterators.holds_query(value):
            value = await _on_thread(iterators.read_nested, value, check)
        else:
            value = iterators.read_nested(value, check)
    if iterators.holds_async_iterator(value):
        return await iterators.read_nested_async(value, check)
    return value


async def _on_thread(function: Callable[..., Any], *args: Any) -> Any:
    return await call_user_function(AWAITING, function, *args, may_block=True)

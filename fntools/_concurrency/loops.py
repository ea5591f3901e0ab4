"""Event loops as other threads see them: the caller's own, and the lasting background ones."""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

BLOCKED_LOOP_SECONDS = 2.0
"""Seconds after which a background loop that does not start a task counts as blocked."""


class Loop(NamedTuple):
    backend: str
    soon: Callable[[Callable[[], None]], object]
    """Schedules a callback, from any thread."""
    thread: int


def running_backend() -> str | None:
    trio, asyncio = sys.modules.get("trio"), sys.modules.get("asyncio")
    with contextlib.suppress(RuntimeError, AttributeError):
        if trio and trio.lowlevel.current_task():
            return "trio"
    with contextlib.suppress(RuntimeError, AttributeError):
        if asyncio and asyncio.get_running_loop():
            return "asyncio"
    return None


def current_loop() -> Loop:
    if running_backend() == "trio":
        soon = sys.modules["trio"].lowlevel.current_trio_token().run_sync_soon
        return Loop("trio", soon, threading.get_ident())
    soon = sys.modules["asyncio"].get_running_loop().call_soon_threadsafe
    return Loop("asyncio", soon, threading.get_ident())


class _Origin(NamedTuple):
    backend: str = "asyncio"
    blocked: frozenset[int] = frozenset()
    """The threads of the loops that stand still until this work is done."""


_origin = contextvars.ContextVar("fntools.origin", default=_Origin())  # noqa: B039


def origin(*, blocking: bool) -> _Origin:
    """Where the present call comes from, if it now waits in this way."""
    known, backend = _origin.get(), running_backend()
    if backend is None:
        return known
    return _Origin(backend, known.blocked | {threading.get_ident()} if blocking else known.blocked)


def context_for_other_thread(*, blocking: bool) -> contextvars.Context:
    """The caller's context variables, for work on another thread."""
    context = contextvars.copy_context()
    context.run(_origin.set, origin(blocking=blocking))
    marker = getattr(sys.modules.get("sniffio"), "current_async_library_cvar", None)
    if marker is not None:  # It would claim that the caller's loop runs there too.
        context.run(marker.set, None)
    return context


class Task:
    """A coroutine on some loop, which any thread can wait for or cancel."""

    def __init__(
        self, function: Callable[[], Awaitable[Any]], context: contextvars.Context
    ) -> None:
        self.future: Future[Any] = Future()
        self._function = function
        self._context = context
        self._cancelled = False
        self._interrupt: Callable[[], object] | None = None
        self._native: object = None

    def start_here(self, loop: Loop) -> None:
        """Start on `loop`, from its own thread."""
        if loop.backend == "trio":
            sys.modules["trio"].lowlevel.spawn_system_task(self._run, loop, context=self._context)
        else:  # asyncio holds its tasks only weakly.
            _live.add(self)
            self._native = sys.modules["asyncio"].create_task(
                self._run(loop), context=self._context
            )

    def start_on(self, loop: Loop) -> None:
        """Start on `loop`, from any thread."""
        loop.soon(lambda: self.start_here(loop))

    def start_in_background(self) -> None:
        """Start on the first background loop that does not stand still for this very call."""
        backend, blocked = self._context.run(_origin.get)
        loops = list(_background.get(backend, ()))
        self._offer(
            backend,
            max((i + 1 for i, each in enumerate(loops) if each.thread in blocked), default=0),
        )

    def _offer(self, backend: str, index: int) -> None:
        loop = _background_loop(backend, index)
        _offered[self] = backend, index, time.monotonic()

        def accept() -> None:
            if _offered.pop(self, None):
                self.start_here(loop)

        loop.soon(accept)

    async def _run(self, loop: Loop) -> None:
        try:
            with self._interruptible(loop):
                if not self._cancelled:
                    self.future.set_result(await self._function())
        except BaseException as error:
            self.future.set_exception(error)
        finally:
            self.future.cancel()  # Has an effect only if it was cancelled.
            self._interrupt = self._native = None
            _live.discard(self)

    def _interruptible(self, loop: Loop) -> contextlib.AbstractContextManager[object]:
        scope: Any = contextlib.nullcontext()
        if loop.backend == "trio":
            stoppable = scope = sys.modules["trio"].CancelScope()
        else:
            stoppable = sys.modules["asyncio"].current_task()
        self._interrupt = lambda: loop.soon(stoppable.cancel)
        return scope  # type: ignore[no-any-return]

    def cancel(self) -> None:
        self._cancelled = True
        interrupt = self._interrupt
        if _offered.pop(self, None):
            self.future.cancel()
        elif interrupt is not None:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                interrupt()


_live: set[Task] = set()
_offered: dict[Task, tuple[str, int, float]] = {}
_background: dict[str, list[Loop]] = {}
_lock = threading.Lock()


def move_stalled_tasks() -> None:
    """Move tasks off a loop that is blocked in some unseen way, perhaps by their caller."""
    for task, (backend, index, since) in _offered.copy().items():
        if (
            time.monotonic() - since >= BLOCKED_LOOP_SECONDS
            and _offered.pop(task, None) is not None
        ):
            task._offer(backend, index + 1)


def _background_loop(backend: str, index: int) -> Loop:
    import anyio

    async def serve(ready: Future[Loop]) -> None:
        ready.set_result(current_loop())
        await anyio.sleep_forever()

    with _lock:
        loops = _background.setdefault(backend, [])
        while len(loops) <= index:
            ready: Future[Loop] = Future()
            threading.Thread(
                target=contextvars.Context().run,
                args=(anyio.run, serve, ready),
                kwargs={"backend": backend},
                name="fntools-loop",
                daemon=True,
            ).start()
            loops.append(ready.result())
        return loops[index]


def _forget_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _background.clear()
    _offered.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)

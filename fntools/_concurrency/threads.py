"""Worker threads that never hold up the process's exit, nor wait for each other.

The standard pools and anyio's join their threads at exit, so one function that timed out would
hang the process. They are also bounded, so tools that call tools could use them up and deadlock.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from concurrent.futures import Future
    from queue import SimpleQueue

_IDLE_SECONDS = 5.0

_Work: TypeAlias = "tuple[Callable[[], Any], Future[Any]]"
_idle: dict[SimpleQueue[_Work], bool] = {}
"""The inboxes of idle workers, newest last. Removing an inbox claims its worker."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def new_future() -> Future[Any]:
    """Make a future. Its module is imported only now: it brings `logging`, and slows start-up."""
    import concurrent.futures

    return concurrent.futures.Future()


def submit(function: Callable[[], Any]) -> Future[Any]:
    """Run `function` on an idle worker, or on a new one."""
    future: Future[Any] = new_future()
    try:
        inbox, _ = _idle.popitem()
    except KeyError:
        import queue

        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="fntools-worker", daemon=True).start()
    inbox.put((function, future))
    return future


def _serve(inbox: SimpleQueue[_Work]) -> None:
    """Run jobs until this worker has been idle for a while and no caller has claimed it."""
    import queue

    while True:
        try:
            _run_job(inbox, *inbox.get(timeout=_IDLE_SECONDS))
        except queue.Empty:
            if _idle.pop(inbox, False):
                return


def _run_job(inbox: SimpleQueue[_Work], function: Callable[[], Any], future: Future[Any]) -> None:
    deliver: Callable[[Any], None] | None = None
    if future.set_running_or_notify_cancel():
        try:
            outcome, deliver = function(), future.set_result
        except BaseException as error:
            outcome, deliver = error, future.set_exception
    _idle[inbox] = True  # Before the caller wakes, so that its next call finds this thread.
    if deliver is not None:
        deliver(outcome)

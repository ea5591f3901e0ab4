"""Sending a call to another process, and its outcome back.

Both directions carry bytes that the worker or the caller unpickles itself. So whatever cannot be
pickled is a prompt error of this one call, and never a broken pool or a cluster that hangs.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from fntools._concurrency.waiting import BLOCKING, await_with_timeout, run_blocking
from fntools._run.clock import Clock
from fntools._run.failures import only_member
from fntools._run.pickling import pack
from fntools._run.steps import apply_sync_steps
from fntools._support.log import log_exception
from fntools._support.text import safe_str
from fntools._values.exceptions import keep_verdict
from fntools._values.iterators import holds_async_iterator, read_nested, read_nested_async
from fntools._values.survey import is_plain_data, survey
from fntools.errors import ToolError


class WorkerOutcome(NamedTuple):
    """The value that a function returned in another process, or the exception that it raised."""

    data: bytes
    text: str
    """Stands in for a value or an exception that cannot be pickled or unpickled."""
    traceback: str | None = None
    is_refusal: bool = False
    """Whether the exception is another tool's refusal. Pickling may drop its own mark."""

    def result(self) -> Any:
        """Return the value, or raise the exception."""
        has_raised = self.traceback is not None
        try:
            outcome = pickle.loads(self.data)  # From the user's own executor.
        except Exception:
            outcome = RuntimeError(self.text) if has_raised else self.text
        if not has_raised:
            return outcome
        error = only_member(outcome)
        if self.is_refusal and isinstance(error, ToolError):
            error._mark_as_refusal()
        outcome.add_note(f"In the executor's process:\n{self.traceback}")
        raise outcome


def serialize_job(
    call: functools.partial[Any],
    executor: object,
    timeout: float | None,
    stringify: Callable[[Any], str],
) -> tuple[Any, ...]:
    """Return what a job pickles as. Its random tag keeps Dask from merging two equal calls."""
    # A process pool's workers have the caller's `__main__`, so try pickling by name first.
    ways = (False, True) if isinstance(executor, ProcessPoolExecutor) else (True,)
    for by_value in ways:
        try:
            data = pack(call, by_value=by_value).data
        except Exception as error:
            reason = safe_str(error)
        else:
            tag = os.urandom(8)
            return functools.partial, (run_in_worker, data, by_value, timeout, stringify, tag)
    if not sys.modules.get("cloudpickle"):
        reason += ". Closures and lambdas need the cloudpickle package"
    return functools.partial, (_raise_pickling_error, reason)


def _raise_pickling_error(reason: str) -> None:
    raise pickle.PicklingError(f"the function or an argument cannot go to the executor: {reason}")


def run_in_worker(
    data: bytes, by_value: bool, timeout: float | None, stringify: Callable[[Any], str], tag: bytes
) -> WorkerOutcome:
    """Run a pickled call, and read its iterators for at most `timeout` seconds.

    A value that cannot be pickled comes back as its text, which `stringify` writes.
    """
    check = Clock("", timeout).time_check()
    try:
        value, _ = apply_sync_steps(pickle.loads(data)(), (), check)
        value = read_nested(value, check)
        if holds_async_iterator(value):
            read = functools.partial(read_nested_async, value, check)
            value = run_blocking(await_with_timeout(BLOCKING, read))
    except Exception as error:
        text = f"{type(error).__name__}: {safe_str(error)}"
        keep_verdict(only_member(error))
        is_refusal = getattr(only_member(error), "_is_refusal", False)
        return WorkerOutcome(_try_pack(error, by_value), text, traceback.format_exc(), is_refusal)
    return _returned(value, by_value, stringify)


def _returned(value: Any, by_value: bool, stringify: Callable[[Any], str]) -> WorkerOutcome:
    """Pack a value. If it cannot make the trip, write its text and log its exceptions here."""
    errors = [] if is_plain_data(value) else survey(value).objects(_is_exception)
    for error in errors:
        keep_verdict(only_member(error))
    packed = _try_pack(value, by_value)
    if packed and (not errors or _can_unpickle(packed)):
        return WorkerOutcome(packed, f"<{type(value).__name__}>")
    for error in errors:
        log_exception("A tool returned an exception in a value that cannot be pickled.", error)
    return WorkerOutcome(b"", stringify(value))


def _is_exception(kind: type) -> bool:
    return issubclass(kind, BaseException)


def _can_unpickle(data: bytes) -> bool:
    """Try it, since an exception with an `__init__` of its own often fails only then."""
    try:
        pickle.loads(data)
    except Exception:
        return False
    return True


def _try_pack(outcome: object, by_value: bool) -> bytes:
    with contextlib.suppress(Exception):
        return pack(outcome, by_value=by_value).data
    return b""

"""A call's trip to another process, and back.

Both ways carry bytes that are unpacked inside the task or the caller. So whatever cannot be
pickled is a prompt error of this one call, and never a broken pool or a cluster that hangs.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from fntools._run.runner import apply_sync_steps
from fntools._support.pickling import pack
from fntools._support.text import safe_str


class WorkerOutcome(NamedTuple):
    data: bytes
    text: str
    """Stands in for a value or an exception that cannot make the trip."""
    traceback: str | None = None

    def result(self) -> Any:
        try:
            outcome = pickle.loads(self.data)  # From the user's own executor.
        except Exception:
            outcome = self.text if self.traceback is None else RuntimeError(self.text)
        if self.traceback is None:
            return outcome
        outcome.add_note(f"In the executor's process:\n{self.traceback}")
        raise outcome


def serialize_job(call: functools.partial[Any], executor: object) -> tuple[Any, ...]:
    """What a job pickles as. Its random tag keeps Dask from merging two equal calls."""
    # A process pool's workers have the caller's `__main__`, so names are best there.
    ways = (False, True) if isinstance(executor, ProcessPoolExecutor) else (True,)
    for by_value in ways:
        try:
            data = pack(call, by_value=by_value).data
        except Exception as error:
            reason = safe_str(error)
        else:
            return functools.partial, (run_in_worker, data, by_value, os.urandom(8))
    if not sys.modules.get("cloudpickle"):
        reason += ". Closures and lambdas need the cloudpickle package"
    return functools.partial, (_refuse, reason)


def _refuse(reason: str) -> None:
    raise pickle.PicklingError(f"the function or an argument cannot go to the executor: {reason}")


def run_in_worker(data: bytes, by_value: bool, tag: bytes) -> WorkerOutcome:
    trace = None
    try:
        outcome = apply_sync_steps(pickle.loads(data)(), ()).value
    except Exception as error:
        outcome, trace = error, traceback.format_exc()
    packed = b""
    with contextlib.suppress(Exception):
        packed = pack(outcome, by_value=by_value).data
    if trace is not None:
        return WorkerOutcome(packed, f"{type(outcome).__name__}: {safe_str(outcome)}", trace)
    return WorkerOutcome(packed, f"<{type(outcome).__name__}>" if packed else safe_str(outcome))

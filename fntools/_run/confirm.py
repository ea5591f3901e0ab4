"""Confirmation. Whatever goes wrong here, the answer is no."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fntools._log import log_exception
from fntools._run.waiting import Waiter, invoke
from fntools._text import printable
from fntools._values import Confirm, ConfirmationRequest
from fntools.errors import NotConfirmed


class OneAtATime:
    """The `confirm` of a batch: its questions queue up, across threads and loops."""

    def __init__(self, confirm: Confirm) -> None:
        self._confirm = confirm
        self._lock = threading.Lock()
        self._last: Future[None] = Future()
        self._last.set_result(None)

    async def ask(self, waiter: Waiter, request: ConfirmationRequest) -> object:
        mine: Future[None] = Future()
        with self._lock:
            earlier, self._last = self._last, mine
        try:
            await waiter.wait(earlier)
            return await invoke(waiter, self._confirm, request, may_block=True)
        finally:
            mine.set_result(None)


async def approve(
    waiter: Waiter,
    needed: bool | Callable[[Any], object],
    input: Any,
    request: Callable[[], ConfirmationRequest],
    confirm: Confirm | OneAtATime | None,
) -> None:
    """Return if the call may run, and otherwise raise `NotConfirmed`."""
    try:
        if callable(needed) and not await invoke(waiter, needed, input):
            return
        if confirm is None:
            reason = "it needs the user's approval, which has not been given"
        else:
            queue = confirm if isinstance(confirm, OneAtATime) else OneAtATime(confirm)
            answer = await queue.ask(waiter, request())
            if answer is True:
                return
            reason = "the user declined" + (
                f": {answer}" if isinstance(answer, str) and answer else ""
            )
    except Exception as error:
        log_exception(f"Confirming a call of {request().name!r} failed, so it was denied.", error)
        reason = "it needs the user's approval, and asking for it failed"
    asked = request()
    raise NotConfirmed(f'"{asked.name}" was not run: {reason.rstrip(".")}.', asked)._refusal()


_terminal = threading.Lock()


def ask_user(request: ConfirmationRequest) -> bool | str:
    """A `confirm` that asks in the terminal or the notebook.

    "y" or "yes" approves. Any other text denies, and the model is given it as the reason. With no
    input to read, the call is denied.
    """
    lines = [f"The model wants to run {request.name} with:"]
    for name, value in request.arguments.items():
        lines.append(f"  {name} = {json.dumps(value, ensure_ascii=False, default=repr)}")
    question = "\n".join(map(printable, [*lines, "Allow? [y/N, or a reason to refuse] "]))
    with _terminal:
        try:
            # Only a notebook shows the prompt of `input`. Elsewhere it would land on stdout.
            if "ipykernel" not in sys.modules:
                print(question, end="", file=sys.stderr, flush=True)
            answer = input(question if "ipykernel" in sys.modules else "").strip()
        except (EOFError, OSError, ValueError, RuntimeError):
            return False
    return answer.lower() in ("y", "yes") or (answer.lower() not in ("", "n", "no") and answer)

"""Confirmation. Whatever goes wrong here, the answer is no."""

from __future__ import annotations

import inspect
import json
import sys
import threading
from collections.abc import Callable
from typing import Any

from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._support.log import log_exception
from fntools._support.text import printable
from fntools._types import Confirm, ConfirmationRequest
from fntools.errors import NotConfirmed


async def approve(
    waiter: Waiter,
    needed: bool | Callable[[Any], object],
    input: Any,
    request: Callable[[], ConfirmationRequest],
    confirm: Confirm | None,
) -> None:
    """Return if the call may run, and otherwise raise `NotConfirmed`."""
    try:
        if callable(needed) and not await call_user_function(waiter, needed, input):
            return
        if confirm is None:
            reason = "it needs the user's approval, which has not been given"
        else:
            answer = await call_user_function(waiter, confirm, request(), may_block=True)
            if answer is True:
                return
            reason = "the user declined" + (
                f": {answer}" if isinstance(answer, str) and answer else ""
            )
    except Exception as error:
        log_exception(
            f"The confirm or the predicate of {request().name!r} raised, which denies the call.",
            error,
        )
        reason = "it needs the user's approval, and checking for that failed"
    asked = request()
    raise NotConfirmed(
        f'"{asked.name}" was not run: {reason.rstrip(".")}.', asked
    )._mark_as_refusal()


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
            # A notebook replaces `input`, and shows its prompt. Python's would write it to stdout.
            if inspect.isbuiltin(input):
                print(question, end="", file=sys.stderr, flush=True)
            answer = input("" if inspect.isbuiltin(input) else question).strip()
        except (EOFError, OSError, ValueError, RuntimeError):
            return False
    return answer.lower() in ("y", "yes") or (answer.lower() not in ("", "n", "no") and answer)

"""Confirmation. Whatever goes wrong here, the answer is no."""

from __future__ import annotations

import copy
import inspect
import json
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import msgspec

from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._records import Confirm, ConfirmationRequest, ToolResult
from fntools._run.failures import must_propagate
from fntools._support.log import log_exception
from fntools._support.text import printable
from fntools.errors import DefinitionError, NotConfirmed

Requirement: TypeAlias = bool | Callable[[Any], object]
"""The option `requires_confirmation`."""


async def needs_approval(waiter: Waiter, requirement: Requirement, input: Any) -> bool:
    """Tell whether a call with this input needs approval. A predicate may raise."""
    if isinstance(requirement, bool):
        return requirement
    return bool(await call_user_function(waiter, requirement, input))


async def get_approval(
    waiter: Waiter,
    requirement: Requirement,
    input: Any,
    request: ConfirmationRequest,
    confirm: Confirm | None,
    name_for_confirm: str,
) -> None:
    """Return if the call may run, and otherwise raise `NotConfirmed`."""
    try:
        if not await needs_approval(waiter, requirement, input):
            return
        if confirm is not None:
            arguments = copy.deepcopy(request.arguments)  # `confirm` may change what it is given.
            asked = ConfirmationRequest(name_for_confirm, arguments, request.call_id)
            answer = await call_user_function(waiter, confirm, asked, may_block=True)
    except Exception as error:
        if must_propagate(error):
            raise
        log_exception(
            f"The confirm or the predicate of {request.name!r} raised, which denies the call.",
            error,
        )
        reason = "it needs the user's approval, and checking for that failed"
        raise _not_confirmed(request, reason, pending=False) from None
    if confirm is None:
        reason = "it needs the user's approval, which has not been given"
        raise _not_confirmed(request, reason, pending=True)
    if isinstance(answer, Mapping | ToolResult):
        raise DefinitionError(
            f"The confirm of {request.name!r} gave a {type(answer).__name__}, but it can give only "
            "True, False or a reason to deny. To edit a call or to answer it yourself, use "
            "pause=True, and give that answer to resume."
        )
    if answer is not True:
        raise _declined(request, answer)


class Decision(msgspec.Struct):
    """A person's answer that was given before the call: it binds, whatever the tool requires."""

    answer: bool | str
    """True, False or a reason to deny."""
    shown: ConfirmationRequest | None
    """The request that the person answered."""
    otherwise: str = "the user's approval was for one run of the arguments shown, and not for this"
    """Why any other request is refused."""

    def enforce(self, request: ConfirmationRequest, *other_forms: ConfirmationRequest) -> None:
        """Return if this is the first run of just what was approved, or raise `NotConfirmed`.

        `other_forms` are other ways in which the same call may have been shown.
        """
        if self.answer is not True:
            raise _declined(request, self.answer)
        forms = map(fingerprint, (request, *other_forms))
        if self.shown is None or fingerprint(self.shown) not in forms:
            raise _not_confirmed(request, self.otherwise, pending=True)
        self.shown = None


def not_asked(reason: str) -> Decision:
    """Make the decision on a call that no one could be asked about, which approves nothing."""
    return Decision(True, None, f"it needs the user's approval, and {reason}")


def fingerprint(request: ConfirmationRequest) -> str:
    """Give a text that two requests share only if one approval is good for both."""
    # As text, since 1, 1.0 and True are equal in Python. A database may reorder the keys.
    return json.dumps([request.name, request.arguments], sort_keys=True)


def format_question(heading: str, request: ConfirmationRequest, *closing: str) -> str:
    """Show a person each argument, so that no part of it can pass for anything else."""
    lines = [heading]
    for name, value in request.arguments.items():
        lines += _lines_of(_label(name), value, "  ")
    return "\n".join(map(printable, [*lines, *closing]))


def _lines_of(label: str, value: Any, indent: str) -> Iterator[str]:
    """Show `value` as one line of JSON, unless it has a text of several lines."""
    deeper = f"{indent}  "
    if not _has_line_break(value):
        yield f"{indent}{label} = {json.dumps(value, ensure_ascii=False, default=repr)}"
    elif isinstance(value, str):
        if value.replace("\n", "").isprintable():
            yield f"{indent}{label} ="
        else:  # A carriage return becomes \r, so a backslash must look different.
            yield f"{indent}{label} = (with backslash escapes)"
            value = value.replace("\\", "\\\\")
        for line in value.split("\n"):
            yield f"{deeper}| {line}"
    else:
        yield f"{indent}{label} ="
        for part_label, part in _parts_of(value):
            yield from _lines_of(part_label, part, deeper)


def _has_line_break(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" in value
    return any(_has_line_break(part) for _, part in _parts_of(value))


def _parts_of(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(_label(key), item) for key, item in value.items()]
    if isinstance(value, list):
        return [(f"[{index}]", item) for index, item in enumerate(value)]
    return []


def _label(key: str) -> str:
    """Quote a key that could pass for an index, a margin or a value."""
    is_plain = re.fullmatch(r'(?!\[)[^\s=|"\\]+', key)
    return key if is_plain else json.dumps(key, ensure_ascii=False)


def _declined(request: ConfirmationRequest, answer: object) -> NotConfirmed:
    reason = f": {answer}" if isinstance(answer, str) and answer else ""
    return _not_confirmed(request, f"the user declined{reason}", pending=False)


def _not_confirmed(request: ConfirmationRequest, reason: str, *, pending: bool) -> NotConfirmed:
    message = f'"{request.name}" was not run: {reason.rstrip(".")}.'
    return NotConfirmed(message, request, pending=pending)._mark_as_refusal()


_terminal = threading.Lock()


def ask_user(request: ConfirmationRequest) -> bool | str:
    """Ask for approval in the terminal or the notebook. Use it as `confirm=ask_user`.

    Args:
        request: The call to show. A text of several lines is shown as lines, behind a margin.
            Control characters are escaped.

    Returns:
        True for "y" or "yes". False for "n", "no", nothing, or if there is no input to read. Any
        other text, which denies the call and is given to the model as the reason.
    """
    heading = f"The model wants to run {request.name} with:"
    question = format_question(heading, request, "Allow? [y/N, or a reason to refuse] ")
    with _terminal:
        try:
            # A notebook replaces `input`, and shows its prompt. Python's would write it to stdout.
            if inspect.isbuiltin(input):
                print(question, end="", file=sys.stderr, flush=True)
                answer: str = input("").strip()
            else:
                answer = input(question).strip()
        except (EOFError, OSError, ValueError, RuntimeError):
            return False
    if answer.lower() in ("y", "yes"):
        return True
    if answer.lower() in ("", "n", "no"):
        return False
    return answer

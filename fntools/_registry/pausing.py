"""What is kept of a paused turn, and how the answers to it are checked and applied."""

from __future__ import annotations

import contextlib
import json
import os
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._parse.input import as_text
from fntools._records import Answer, ConfirmationRequest, Pending, ToolCall, ToolResult
from fntools._records.paused_turn import PausedTurn, SentCall
from fntools._registry.dispatch import Route
from fntools._schema.shape import ValidationFailure, records_in
from fntools._schema.walk import Schema
from fntools._support.text import encodable, safe_str, shorten
from fntools.errors import DefinitionError, ToolError
from fntools.providers import Reply

MAX_REMEMBERED = 100_000
_MAX_NOTICE = 4000

_resumed: OrderedDict[str, object] = OrderedDict()
"""The ids of the paused turns that this process has resumed, the oldest first."""


def paused_turn(
    reply: Reply,
    routes: list[Route],
    positions: list[int],
    history: list[Any] | None,
    left_out: Iterable[str],
) -> PausedTurn:
    """Collect all that it takes to answer `reply` later."""
    calls = []
    for position, call in enumerate(reply.calls):
        calls.append(_stored(call, routes[position], reply.unreadable.get(position)))
    conversation = None if history is None else list(history)
    return PausedTurn(
        conversation,
        reply.turn,
        reply.text,
        calls,
        positions,
        reply.next_settings,
        os.urandom(16).hex(),
        reply.unanswered,
        list(left_out),
    )


def _stored(call: ToolCall, route: Route, unreadable: str | None) -> SentCall:
    """Copy a call as JSON can hold it. One that it cannot hold is refused all the same."""
    arguments = call.arguments
    if not isinstance(arguments, str | None):
        try:
            arguments = as_text(arguments)
            with contextlib.suppress(msgspec.DecodeError):  # NaN, say, stays in the text.
                arguments = msgspec.json.decode(arguments, type=dict)
        except ValidationFailure as failure:
            _, message = failure.problems[0]
            arguments, unreadable = None, f"The call was not run: {message}"
    keys = [key for key in route.invocation.context or () if isinstance(key, str)]
    return SentCall(call.name, arguments, call.id, keys, unreadable)


def claim(pause_id: str | None) -> None:
    """Note that a paused turn is being resumed, or raise if it has been. It is atomic."""
    if pause_id is None:
        return
    mine = object()
    if _resumed.setdefault(pause_id, mine) is not mine:
        raise DefinitionError(
            "This paused turn has already been resumed, and its calls must not run twice. If the "
            "first resume raised, go on from that exception: agent.run(history=error.run.messages)."
        )
    if len(_resumed) > MAX_REMEMBERED:
        _resumed.popitem(last=False)


def release(pause_id: str | None) -> None:
    """Let a paused turn be resumed again, as nothing has come of it."""
    _resumed.pop(pause_id or "", None)


def check_context(paused: PausedTurn, routes: list[Route]) -> None:
    """Raise unless each call has the context keys that it had. Else a default would run."""
    for call, route in zip(paused.calls, routes, strict=True):
        context = route.invocation.context or {}
        missing = [key for key in call.context_keys if key not in context]
        if missing and route.tool is not None:
            raise DefinitionError(
                f"This turn was paused with {shorten(', '.join(map(repr, missing)), 200)} in its "
                "context. Their values are not stored, so give them again with context=."
            )


def check_answers(pending: Pending, answers: Sequence[Answer]) -> None:
    if not isinstance(pending, Pending):
        raise DefinitionError(
            f"resume takes a Pending, not {pending!r:.60}. Give run.pending if the run has paused, "
            "or for stored text Pending.from_json(text)."
        )
    count = len(pending.requests)
    if not isinstance(answers, list | tuple) or len(answers) != count:
        raise DefinitionError(
            f"Give a list with one answer for each of the {count} request(s), not {answers!r:.100}."
        )
    for answer in answers:
        if isinstance(answer, ToolResult):
            if not (isinstance(answer.text, str) and isinstance(answer.error, ToolError | None)):
                raise DefinitionError(
                    'A result is ToolResult("a string"), or ToolResult("", error=ToolError("why")).'
                )
        elif not isinstance(answer, bool | str | Mapping):
            raise DefinitionError(
                "An answer is True, False, a reason to deny, a mapping of other arguments, or a "
                f'ToolResult("of work done elsewhere"), not {answer!r:.100}.'
            )


def apply_answer(route: Route, shown: ConfirmationRequest, answer: Answer) -> None:
    """Bind a call to the answer that was given to the request `shown`."""
    if isinstance(answer, ToolResult):
        call = route.invocation.call
        text = answer.text
        if not text and answer.error is not None:
            text = safe_str(answer.error)
        result = replace(answer, text=encodable(text), name=call.name, call_id=call.id)
        route.result = result if route.pipeline is None else route.pipeline.cut(result)
    elif isinstance(answer, Mapping):
        _edit(route, shown, answer)
    else:
        route.decide(answer, shown)


def _edit(route: Route, shown: ConfirmationRequest, arguments: Mapping[str, Any]) -> None:
    """Approve the call with other arguments, and tell the model of them."""
    route.sent = replace(route.sent, arguments=arguments)
    route.invocation.call = replace(route.invocation.call, arguments=arguments)
    edited = route.parse_to_request()
    approved = None if edited is None else replace(shown, arguments=edited.arguments)
    route.decide(True, approved)
    written = ""
    if edited is not None and route.pipeline is not None:
        schema = route.pipeline.plan.contract.shape.schema
        written = _describe_edit(shown.arguments, edited.arguments, schema)
    route.notice = encodable(f"The user edited the arguments of this call{written}.\n")


def _describe_edit(before: dict[str, Any], after: dict[str, Any], schema: Schema) -> str:
    """Tell the edited arguments, but no secret default that the person has copied into them."""
    from fntools._schema.secrets import masked

    secrets: dict[str, set[str]] = {}
    for record in records_in(schema):
        for key, texts in record.secrets.items():
            secrets.setdefault(key, set()).update(texts)
    whole = json.dumps(masked(after, secrets), ensure_ascii=False)
    if len(whole) <= _MAX_NOTICE:
        return f" to {whole}"
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    changes = json.dumps(masked(changed, secrets), ensure_ascii=False)
    return f", with these changes: {shorten(changes, _MAX_NOTICE)}"

"""Reading a model's turn, with the calls that it wrote as text."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from fntools._concurrency.waiting import Waiter
from fntools._records import Emit, Event
from fntools.errors import DefinitionError
from fntools.providers._lookup import PROVIDERS
from fntools.providers._reply import Reply
from fntools.providers._streams import FindTool, read_reply, stream_in


def check_text_calls(provider: str, text_calls: bool) -> None:
    """Raise `DefinitionError` if calls in the text are asked of a provider that has none there."""
    if not text_calls:
        return
    open_ones = [name for name, each in PROVIDERS.items() if each.written_arguments]
    if provider not in open_ones:
        raise DefinitionError(
            f"text_calls=True is for {', '.join(map(json.dumps, open_ones))}, which serve open "
            f"models, not for {provider!r:.60}."
        )


async def read_turn(
    waiter: Waiter,
    provider: str,
    response: Any,
    find_tool: FindTool,
    emit: Emit | None,
    *,
    text_calls: bool = False,
) -> Reply:
    """Read `response`, which is whole or a stream. With `text_calls`, its text is read too."""
    if not text_calls and provider != "text":
        return await read_reply(waiter, provider, response, find_tool, emit)
    from fntools.providers.text._reader import Reader

    reader = Reader(find_tool)

    async def show(events: Iterable[Event]) -> None:
        for event in events:
            if emit is not None and event.text:
                await emit(event)

    async def show_without_markup(event: Event) -> None:
        if event.type == "text":
            await show(reader.add(event.text))
        else:
            await show([event])

    is_live = emit is not None and stream_in(response) is not None
    show_live = show_without_markup if is_live else None
    reply = await read_reply(waiter, provider, response, find_tool, show_live)
    if not (reply.calls or reply.unanswered):
        # The whole text is read anew, so the turn cannot depend on where its chunks were cut.
        reply = _with_text_read(reply, provider, find_tool)
    if is_live:
        await show(reader.add("", is_last=True))
    else:
        await show([Event("reasoning", reply.reasoning), Event("text", reply.text)])
    return reply


def _with_text_read(sent: Reply, provider: str, find_tool: FindTool) -> Reply:
    """Move the calls in the text of `sent` to where `provider` has its own."""
    from fntools.providers.text._calls import read_text

    found = read_text(sent.text, find_tool, sent.reasoning)
    if provider == "text":
        return found
    turn, as_echoed = sent.turn, PROVIDERS[provider].written_arguments
    if found.calls and as_echoed is not None:
        message = sent.turn[0] | found.turn[0]
        for call in message["tool_calls"]:
            call["function"]["arguments"] = as_echoed(call["function"]["arguments"])
        turn = [message]
    # A server may announce calls, and then leave them in the text.
    is_recovered = sent.discarded_call and bool(found.calls)
    ending = sent if sent.stopped and not is_recovered else found
    return replace(
        sent,
        calls=found.calls,
        turn=turn,
        text=found.text,
        stopped=ending.stopped,
        discarded_call=ending.discarded_call,
        unreadable=found.unreadable,
        reasoning=sent.reasoning + found.reasoning,
    )

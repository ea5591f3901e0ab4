"""Reading a model's response, whole or as a stream, and passing its pieces on as they come."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fntools._concurrency.chunks import read_chunks
from fntools._concurrency.waiting import Waiter
from fntools._records import Emit, Event
from fntools._support.json_data import is_model
from fntools._support.log import log_exception
from fntools.errors import DefinitionError
from fntools.providers import openai_responses
from fntools.providers._deltas import text_events
from fntools.providers._echo import arguments_to_show
from fntools.providers._lookup import provider_named
from fntools.providers._protocol import FindTool as FindTool
from fntools.providers._protocol import Folder, StreamError
from fntools.providers._reply import INCOMPLETE, MALFORMED, Reply

_NOT_ITS_STREAM = (
    'This is not a whole "{}" response, nor a stream of its chunks as objects or dicts. Check the '
    "provider's name."
)


def stream_in(response: Any) -> Any:
    """Give the stream that `response` is or holds, or None if it is a whole response."""
    if is_model(type(response)) or isinstance(response, str | bytes):
        return None
    if isinstance(response, Mapping):  # The reply of Bedrock's `converse_stream` holds one.
        return stream_in(response["stream"]) if "stream" in response else None
    return response if isinstance(response, Iterable | AsyncIterable) else None


async def read_reply(
    waiter: Waiter, provider: str, response: Any, find_tool: FindTool, emit: Emit | None
) -> Reply:
    """Read `response`, which is whole or a stream. A stream is closed, however it ends."""
    found = provider_named(provider)
    read: Callable[[Any], Reply] = found.format.read
    new_folder = found.new_folder
    if provider == "openai-responses":  # Only the tools tell which free-form calls are ours.
        read = functools.partial(openai_responses.read_with_tools, find_tool=find_tool)
        new_folder = functools.partial(openai_responses.StreamFolder, find_tool)
    if new_folder is None and isinstance(response, Iterator | AsyncIterable):
        raise DefinitionError(f'The format "{provider}" cannot stream. Give a whole response.')
    relay = None if emit is None else _Relay(emit, find_tool)
    stream = None if new_folder is None else stream_in(response)
    if new_folder is None or stream is None:
        reply, shows_arguments = read(response), False
    else:
        folder = new_folder()
        is_complete = await _fold(waiter, stream, folder, provider, relay)
        reply = read(folder.response())
        if not (is_complete or reply.refused):
            reply = replace(reply, stopped=INCOMPLETE, paused=False, discarded_call=False)
        shows_arguments = not reply.stopped
    if relay is not None:
        await relay.show_rest(reply, with_arguments=shows_arguments)
    return reply


class _Relay:
    """Passes the pieces of one response on, with the names and ids that its results will have."""

    def __init__(self, emit: Emit, find_tool: FindTool) -> None:
        self._emit, self._find_tool = emit, functools.cache(find_tool)
        self._shown: set[tuple[str, int | None]] = set()
        self._places: dict[str | None, int | None] = {}

    async def show(self, event: Event) -> None:
        if not event.text:
            return
        if event.type == "arguments":
            event = self._as_in_result(event)
        self._shown.add((event.type, event.index))
        await self._emit(event)

    def _as_in_result(self, event: Event) -> Event:
        name = str(event.name or "")
        tool = self._find_tool(name)
        if tool is not None:
            name = tool.name
        call_id = event.call_id
        first_place = self._places.setdefault(call_id, event.index)
        if first_place != event.index:  # An earlier call has that id, so this one will get another.
            call_id = None
        return replace(event, name=name or None, call_id=call_id or None)

    async def show_rest(self, reply: Reply, *, with_arguments: bool) -> None:
        """Pass on, each in one piece, the parts of `reply` that have not come in pieces."""
        events = text_events(reply.reasoning, reply.text)
        if with_arguments:
            for index, call in enumerate(reply.calls):
                text = arguments_to_show(call.arguments)
                events.append(Event("arguments", text, call.name, call.id, index))
        for event in events:
            if (event.type, event.index) not in self._shown:
                await self.show(event)


async def _fold(
    waiter: Waiter, stream: Any, folder: Folder, provider: str, relay: _Relay | None
) -> bool:
    """Give all of `stream` to `folder`, and tell whether it makes a whole response."""
    has_chunks = has_known_chunk = False

    async def take(chunk: Any) -> None:
        nonlocal has_chunks, has_known_chunk
        try:
            events = folder.add(chunk)
        except MALFORMED as error:
            raise DefinitionError(_NOT_ITS_STREAM.format(provider)) from error
        has_chunks = True
        if events is None:
            return
        has_known_chunk = True
        if relay is not None:
            for event in events:
                await relay.show(event)

    try:
        await read_chunks(waiter, stream, take)
    except StreamError as error:
        log_exception(f"A stream from {provider} reported an error, and was cut off there.", error)
        return False
    if has_chunks and not has_known_chunk:
        raise DefinitionError(_NOT_ITS_STREAM.format(provider))
    return folder.is_complete

"""Making a model's turn legal to send back. A server may refuse what its own model wrote."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from fntools._parse.input import as_text, check_depth
from fntools._parse.repair.text import read_arguments
from fntools._parse.repair.values import encode
from fntools._records import ToolCall, ToolResult
from fntools._schema.shape import VALIDATION_FAILURES
from fntools._support.names import wire_name
from fntools._support.text import encodable
from fntools.providers._reply import Data, Reply

STILL_TO_COME = ("willContinue", "will_continue", "partialArgs", "partial_args")
"""The keys of a call from Gemini whose arguments are streamed."""
# The SDKs' helpers and the servers add these, and the servers do not take them back.
_OUTPUT_ONLY = frozenset(
    ("parsed", "parsed_arguments", "parsed_output", "index", "created_by", *STILL_TO_COME)
)
REASONING = ("reasoning", "thinking", "redacted_thinking")
"""The types of the blocks and items that hold reasoning."""
_NAME = r"[A-Za-z0-9_-]{1,64}"
_CONTROL_TOKEN = re.compile("<[|\N{FULLWIDTH VERTICAL LINE}]")
_decode_object = msgspec.json.Decoder(dict).decode


def drop_output_keys(item: Data) -> Data:
    for key in _OUTPUT_ONLY.intersection(item):
        del item[key]
    return item


def is_blank(block: Data) -> bool:
    """Tell whether `block` is a text block that holds only white space."""
    is_text = block.get("type", "text") in ("text", "output_text") and "text" in block
    return is_text and not (block["text"] or "").strip()


def drop_last_reasoning(blocks: list[Data]) -> None:
    """Drop the reasoning that ends a turn, as it is refused without what it led to."""
    while blocks and (blocks[-1].get("type") in REASONING or "reasoningContent" in blocks[-1]):
        blocks.pop()


def new_id() -> str:
    """Make up an id for a call. Mistral takes only nine letters and digits."""
    return os.urandom(5).hex()[:9]


def assign_unique_ids(calls: list[Data], key: str) -> None:
    """Give an id to each call that has none, or has that of an earlier call."""
    seen: set[str] = set()
    for call in calls:
        while not isinstance(call.get(key), str) or not call[key] or call[key] in seen:
            call[key] = new_id()
        seen.add(call[key])


def read_call(
    call: Data, key: str, id: str | None, pattern: str = _NAME, *, takes_text: bool = False
) -> ToolCall:
    """Give `call`, with its arguments under `key`, as it was sent. Leave it legal to send back.

    The provider takes the arguments back as an object, unless it `takes_text`.
    """
    name, sent = call.get("name") or "", call.get(key)
    if takes_text and not isinstance(sent, str | None):  # Some servers send an object even so.
        sent = json.dumps(sent, ensure_ascii=False)
    drop_output_keys(call)
    call["name"] = legal_name(name, pattern)
    if takes_text:
        call[key] = arguments_as_text(sent or "{}")
    else:
        call[key] = arguments_as_object(sent)
    return ToolCall(name, sent, id)


def legal_name(name: object, pattern: str = _NAME) -> str:
    """Give `name` if it matches `pattern`, or else a form of it that every provider takes."""
    bare = _CONTROL_TOKEN.split(str(name or ""), 1)[0]
    if re.fullmatch(pattern, bare):
        return bare
    return wire_name(encodable(bare.removeprefix("functions.")) or "unnamed")


def arguments_as_text(sent: str) -> str:
    """Give the text of a JSON object: `sent`, or else what repair reads in it, or else `{}`."""
    if as_object(sent) is not None:
        return sent
    try:
        repaired = encode(read_arguments(sent, [], repair=True)).decode()
    except (*VALIDATION_FAILURES, UnicodeError, RecursionError):
        return "{}"
    return "{}" if as_object(repaired) is None else repaired


def arguments_as_object(sent: Any) -> Data:
    """Do as `arguments_as_text`, for a provider that takes the object itself."""
    if isinstance(sent, str):
        return _decode_object(arguments_as_text(sent))
    if isinstance(sent, dict) and as_object(arguments_to_show(sent)) is not None:
        return sent
    return {}


def streamed_arguments(text: str, *, is_ours: bool) -> Data | str:
    """Give the object that was streamed as `text`. A tool of ours judges other text itself."""
    if is_ours and as_object(text) is None:
        return text
    return arguments_as_object(text)


def arguments_to_show(sent: Any) -> str:
    """Give the text of arguments that came whole, or "" if they cannot be written."""
    try:
        return as_text(sent)
    except VALIDATION_FAILURES:
        return ""


def as_object(text: str) -> Data | None:
    """Give the object that `text` is the JSON of, or None."""
    try:
        check_depth(text)
        return _decode_object(text)
    except (*VALIDATION_FAILURES, UnicodeError):
        return None


def names_to_answer(results: Sequence[ToolResult], reply: Reply | None, pattern: str) -> list[str]:
    """Give the name to answer each result under: that of its call in the echo, if it is known."""
    if reply is None:
        return [wire_name(result.name or "unnamed") for result in results]
    return [legal_name(call.name, pattern) for call in reply.calls]

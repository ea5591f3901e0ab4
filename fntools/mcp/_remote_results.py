"""A remote tool's result as a value for the program, and as text and pictures for the model."""

from __future__ import annotations

import base64
import json
from collections.abc import Generator
from typing import Any

from mcp import types

from fntools._types import Image, ToolCall, ToolResult, media_type_of
from fntools.errors import ToolError


class RemoteValue:
    """A JSON value that has more to show the model than its own text.

    It is an instance of the value's own type too, so `then` steps and callers use it as usual.
    """

    model_text: str
    pictures: tuple[Image, ...]


class _Text(RemoteValue, str): ...


class _Object(RemoteValue, dict[str, Any]): ...


class _Array(RemoteValue, list[Any]): ...


class _Integer(RemoteValue, int): ...


class _Number(RemoteValue, float): ...


# Python allows no subclass of bool, and 1 equals True.
_REMOTE_TYPES: dict[type, Any] = {
    str: _Text,
    dict: _Object,
    list: _Array,
    int: _Integer,
    bool: _Integer,
    float: _Number,
}


def read_result(result: types.CallToolResult, *, structured: bool) -> Any:
    """Give the tool's value, or raise `ToolError` with the server's message.

    With `structured`, the value is the structured content if there is any. Otherwise it is the
    text, or else the structured content, in a list with the pictures if there are any.
    """
    data = result.structured_content
    pictures = tuple(filter(None, map(_picture, result.content)))
    blocks = [each for each in result.content if not _is_shown_as_picture(each)]
    texts = [_describe(block) for block in blocks]
    if data is not None and not _carries(texts, data):
        texts = [*filter(None, texts), _as_text(data)]
    text = "\n".join(texts)
    if result.is_error:
        raise ToolError(text or "The MCP server reported an error.")
    if structured and data is not None:
        return _shown_as(data, text, pictures)
    value = "\n".join(map(_plain_text, blocks)) if blocks or data is None else data
    value = _shown_as(value, text)
    if not pictures:
        return value
    return [value, *pictures] if text else list(pictures)


def text_for_model(value: Any) -> Any:
    """The `stringify` of a remote tool. Other values go on to the default."""
    return value.model_text if isinstance(value, RemoteValue) else value


def attach_pictures(call: ToolCall, _: object) -> Generator[ToolCall, ToolResult, ToolResult]:
    """A hook that shows the model the pictures that came beside structured content."""
    result = yield call
    if isinstance(result.value, RemoteValue):
        return result.replace(images=result.value.pictures)
    return result


def _shown_as(value: Any, text: str, pictures: tuple[Image, ...] = ()) -> Any:
    if text == _as_text(value) and not pictures:
        return value
    remote = _REMOTE_TYPES[type(value)](value)
    remote.model_text, remote.pictures = text, pictures
    return remote


def _as_text(data: Any) -> str:
    if isinstance(data, str):
        return data
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _carries(texts: list[str], data: Any) -> bool:
    """Tell whether the text blocks already say all that the structured content does."""
    whole = "\n".join(texts)
    if _as_text(data) in texts or any(_spells(text, data) for text in (whole, *texts)):
        return True
    if not isinstance(data, dict):
        return False
    if json.dumps(data) in whole or _as_text(data) in whole:
        return True
    if len(data) != 1:
        return False
    # Servers wrap a value that is no object, and may give each item of a list a block.
    ((key, inner),) = data.items()
    if key != "result":
        return bool(whole == inner)
    if isinstance(inner, list) and 0 < len(inner) == len(texts) and all(map(_spells, texts, inner)):
        return True
    return _spells(whole, inner)


def _spells(text: str, data: Any) -> bool:
    try:
        return bool(text == data or json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def _picture(block: types.ContentBlock) -> Image | None:
    source = getattr(block, "resource", block)
    if not isinstance(source, types.ImageContent | types.BlobResourceContents):
        return None
    encoded = source.data if isinstance(source, types.ImageContent) else source.blob
    try:
        data = base64.b64decode(encoded)
    except ValueError:  # The model is told of the block, and the rest of the result is kept.
        return None
    media_type = media_type_of(data) or source.mime_type or ""
    return Image(data, media_type) if media_type.startswith("image/") else None


def _is_shown_as_picture(block: types.ContentBlock) -> bool:
    return isinstance(block, types.ImageContent) and _picture(block) is not None


def _plain_text(block: types.ContentBlock) -> str:
    """Give a block's text, or else its kind with its address or media type."""
    if isinstance(block, types.TextContent):
        return block.text
    source = getattr(block, "resource", block)
    what = getattr(source, "uri", None) or getattr(source, "mime_type", "")
    return getattr(source, "text", None) or f"[{block.type}: {what}]"


def _describe(block: types.ContentBlock) -> str:
    """Give a block as the model reads it: a link also has its name and description."""
    if not isinstance(block, types.ResourceLink):
        return _plain_text(block)
    details = dict.fromkeys(filter(None, (block.name, block.title, block.description)))
    return f"{_plain_text(block)} {': '.join(details)}".rstrip()

"""A remote tool's result as a value for the program, and as text and pictures for the model."""

from __future__ import annotations

import base64
import contextlib
import json
from typing import Any

import pydantic
from mcp import types

from fntools._records import Image, media_type_of
from fntools._stringify.rendered import Rendered
from fntools.errors import ToolError

_BLOCK: pydantic.TypeAdapter[types.ContentBlock] = pydantic.TypeAdapter(types.ContentBlock)
_PAYLOAD_KEYS = ("text", "data", "blob", "uri")
_FOR_USER = types.TextContent(text="[content for the user only, which is not shown]")


def read_result(result: types.CallToolResult, *, structured: bool) -> Rendered:
    """Give the tool's value and all that the model gets, or raise the server's `ToolError`.

    With `structured`, the value is the structured content if there is any. Otherwise it is the
    text, or else the structured content, in a list with the pictures of any image blocks.
    """
    blocks, data = _for_model(result)
    pictures, block_pictures, other_blocks = [], [], []
    for block in blocks:
        picture = _picture(block)
        if picture is not None:
            pictures.append(picture)
        if picture is not None and isinstance(block, types.ImageContent):
            block_pictures.append(picture)
        else:
            other_blocks.append(block)
    text = _text_for_model(other_blocks, data)
    if result.is_error:
        raise ToolError(text or "The MCP server reported an error.")
    if structured and data is not None:
        return Rendered(data, text, tuple(pictures))
    value = data
    if other_blocks or data is None:
        value = "\n".join(map(_plain_text, other_blocks))
    if block_pictures:
        value = [value, *block_pictures] if value else block_pictures
    return Rendered(value, text, tuple(pictures))


def is_for_user_only(block: types.ContentBlock) -> bool:
    """Tell whether a block has an audience, and the model is not among it."""
    if block.annotations is None or block.annotations.audience is None:
        return False
    return "assistant" not in block.annotations.audience


def _for_model(result: types.CallToolResult) -> tuple[list[types.ContentBlock], Any]:
    """Give the blocks and the structured content, less what is for the user only.

    It is left out of the value as well as the text, since a step may pass the value on.
    """
    blocks = [_FOR_USER if is_for_user_only(block) else block for block in result.content]
    private = [_payload(block) for block in result.content if is_for_user_only(block)]
    data = result.structured_content
    if private and not _texts_include_data(list(map(_plain_text, blocks)), data):
        written = json.dumps(data)
        is_quoted = any(_as_inside_json(text) in written for text in private if text)
        if is_quoted or _texts_include_data(private, data):
            return blocks, None
    return blocks, data


def _as_inside_json(text: str) -> str:
    return json.dumps(text).removeprefix('"').removesuffix('"')


def _payload(block: types.ContentBlock) -> str:
    source = getattr(block, "resource", block)
    return str(next(getattr(source, key) for key in _PAYLOAD_KEYS if hasattr(source, key)))


async def replace_unreadable_blocks(message: Any, call_next: Any) -> Any:
    """Put text in place of each unknown or malformed block, for which the SDK would refuse all.

    This is a middleware for `mcp.Client`.
    """
    result = await call_next(message)
    if message.method != "tools/call" or not isinstance(result.get("content"), list):
        return result
    return {**result, "content": list(map(_as_readable_block, result["content"]))}


def _as_readable_block(block: Any) -> Any:
    fields = block if isinstance(block, dict) else {}
    if "type" in fields:  # The SDK's models have a default for it, but the protocol has none.
        with contextlib.suppress(pydantic.ValidationError):
            _BLOCK.validate_python(block, by_name=False)
            return block
    match fields:
        case {"annotations": {"audience": list() | str() as roles}} if "assistant" not in roles:
            payload = next((str(fields[key]) for key in _PAYLOAD_KEYS if key in fields), "")
            return {"type": "text", "text": payload, "annotations": {"audience": ["user"]}}
    text = fields.get("text")
    if not isinstance(text, str):
        what = fields.get("uri") or fields.get("mimeType") or "cannot be shown"
        text = f"[{fields.get('type', 'content')}: {what}]"
    return {"type": "text", "text": text}


def _text_for_model(blocks: list[types.ContentBlock], data: Any) -> str:
    texts = [_describe(block) for block in blocks]
    if data is not None and not _texts_include_data(texts, data):
        texts = [*filter(None, texts), _as_text(data)]
    return "\n".join(texts)


def _as_text(data: Any) -> str:
    if isinstance(data, str):
        return data
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _texts_include_data(texts: list[str], data: Any) -> bool:
    """Tell whether the text blocks already say all that the structured content does."""
    whole = "\n".join(texts)
    if _as_text(data) in texts:
        return True
    if any(_equals_as_text_or_json(text, data) for text in (whole, *texts)):
        return True
    if any(_is_wrapped_in(text, data) for text in texts):
        return True
    if not isinstance(data, dict):
        return False
    if json.dumps(data) in whole or _as_text(data) in whole:
        return True
    if len(data) != 1:
        return False
    # Servers wrap a value that is no object, and may give each item of a list a block.
    ((key, inner),) = data.items()
    if key != "result" and not isinstance(inner, str | list | dict):
        return False  # The key says what a bare number means.
    if any(_equals_as_text_or_json(text, inner) for text in (whole, *texts)):
        return True
    has_block_per_item = isinstance(inner, list) and 0 < len(inner) == len(texts)
    return has_block_per_item and all(map(_equals_as_text_or_json, texts, inner))


def _is_wrapped_in(text: str, data: Any) -> bool:
    """Tell whether `text` is a JSON object that has only `data`, under one key."""
    try:
        return list(json.loads(text).values()) == [data]
    except (ValueError, RecursionError, AttributeError):
        return False


def _equals_as_text_or_json(text: str, data: Any) -> bool:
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

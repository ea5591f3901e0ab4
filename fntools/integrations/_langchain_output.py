"""The value of a LangChain tool: out of its message, and with its pictures as `Image`s."""

import base64
import contextlib
import json
from typing import Any

from fntools._records import Image
from fntools.errors import ToolError


def value_of(host: Any, output: Any) -> Any:
    """Take the value out of a tool's output. An artifact is not for the model, and is dropped."""
    content = output
    if isinstance(output, host.ToolMessage):
        if output.status == "error":
            raise ToolError(output.text)
        output = content = output.content
        # LangChain writes a lone block as JSON, and so a list with a block that it does not know.
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            content = json.loads(output)
    blocks = content if isinstance(content, list | tuple) else [content]
    if any(isinstance(block, host.ToolOutputMixin) for block in blocks):
        raise ToolError("The tool did run, but gave a command that only LangGraph can carry out.")
    parts = [_picture(block) or _text(block) for block in blocks]
    has_pictures = any(isinstance(part, Image) for part in parts)
    is_all_text = isinstance(output, list) and all(isinstance(part, str) for part in parts)
    if not parts or not (has_pictures or is_all_text):
        return output
    values = [block if part is None else part for part, block in zip(parts, blocks, strict=True)]
    return values[0] if len(values) == 1 else values


def _text(block: Any) -> str | None:
    match block:
        case {"type": "text" | "input_text", "text": str(text)}:
            return text
    return None


def _picture(block: Any) -> Image | None:
    """Read a picture in one of LangChain's forms, or in a provider's, which it passes on."""
    match block:
        case {"type": "image" | "image_url" | "input_image" | "file" | "media"}:
            source = block.get("source") or block.get("image_url") or block
        case {"image": {"source": {"bytes": bytes(data)}}}:
            source = {"data": data}
        case _:
            return None
    try:
        image = Image(*_data_and_media_type(source))
    except (TypeError, ValueError):  # It has only an address, or is of no known format.
        return None
    return image if str(image.media_type).startswith("image/") else None


def _data_and_media_type(source: Any) -> tuple[bytes, str | None]:
    match source:
        case {"base64": str(data)} | {"data": str(data) | bytes(data)}:
            media_type = source.get("mime_type") or source.get("media_type")
            content = data if isinstance(data, bytes) else base64.b64decode(data)
            return content, media_type or source.get("mimeType")
        case {"url": str(url)} | str(url) if url.startswith("data:"):
            media_type, data = url.removeprefix("data:").split(";base64,")
            return base64.b64decode(data), media_type
    raise ValueError("The block holds no data.")

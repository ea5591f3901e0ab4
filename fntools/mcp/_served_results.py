"""A `ToolResult` as a client gets it. Nothing here gives out what a hook took from the text."""

from __future__ import annotations

import itertools
import json
from typing import Any

import msgspec
from mcp import types

from fntools._schema.user_schema import validator
from fntools._schema.walk import Schema
from fntools._support.text import shorten
from fntools._tool.function_tool import FunctionTool
from fntools._types import ToolResult
from fntools.mcp._remote_results import RemoteValue
from fntools.providers.mcp import RESULT_KEY, describes_object


def to_call_result(
    result: ToolResult, tool: FunctionTool | None, output_schema: Schema | None
) -> types.CallToolResult:
    """Make the answer to a call of `tool`, for a client that was promised `output_schema`."""
    if result.is_error or tool is None:
        content = _text_and_pictures(result)
    else:
        content = _own_blocks(result, tool) or _text_and_pictures(result)
    if result.is_error or output_schema is None:
        return types.CallToolResult(content=content, is_error=result.is_error)
    try:
        return types.CallToolResult(
            content=content, structured_content=_structured_content(result, output_schema)
        )
    except _DoesNotFit as reason:
        notice = (
            f'"{result.name}" did run, but its result does not fit its output schema: {reason}. '
            "The result was:"
        )
        return types.CallToolResult(
            content=[types.TextContent(text=notice), *content], is_error=True
        )


def _text_and_pictures(result: ToolResult) -> list[types.ContentBlock]:
    pictures = [
        types.ImageContent(data=image._base64(), mime_type=str(image.media_type))
        for image in result.images
    ]
    return [types.TextContent(text=result.text), *pictures]


def _own_blocks(result: ToolResult, tool: FunctionTool) -> list[types.ContentBlock]:
    """Give the content of a value that has the SDK's own blocks, or nothing if it has none."""
    items = result.value if isinstance(result.value, list | tuple) else [result.value]
    if not any(issubclass(kind, types.ContentBlock) for kind in set(map(type, items))):
        return []
    if tool._pipeline.definition.stringify is not None:  # It decides what the model may read.
        return []
    to_result = tool._pipeline.stringifier.to_result
    unhooked = to_result(result.value, None, ())
    if (unhooked.text, unhooked.images) != (result.text, result.images):
        return []
    content: list[types.ContentBlock] = []
    for are_blocks, group in itertools.groupby(items, _is_block):
        run = list(group)
        if are_blocks:
            content += run
        else:
            content += _text_and_pictures(to_result(run if len(run) > 1 else run[0], None, ()))
    return content


def _is_block(item: object) -> bool:
    return isinstance(item, types.ContentBlock)


class _DoesNotFit(Exception):
    """The final text is not what the output schema describes."""


def _structured_content(result: ToolResult, schema: Schema) -> Any:
    is_object = describes_object(schema)
    checker = validator({**schema, "type": "object"} if is_object else schema)
    candidates = _readings(result)
    for data in candidates:
        if checker.is_valid(data):
            return data if is_object else {RESULT_KEY: data}
    json_data = [each for each in candidates if each is not result.text]
    if not json_data:
        raise _DoesNotFit("its text is not JSON, and may have been shortened")
    raise _DoesNotFit(shorten(next(checker.iter_errors(json_data[0])).message, 300))


def _readings(result: ToolResult) -> list[Any]:
    """List the data that the final text may stand for, the likeliest first."""
    text, value = result.text, result.value
    if isinstance(value, RemoteValue) and text == value.model_text:
        text = json.dumps(value)  # Another server's structured content, which no hook changed.
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return [text]
    return [result.text, data] if isinstance(value, str) else [data, result.text]

"""A `ToolResult` as a client gets it. Nothing here gives out what a hook took from the text."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import pydantic
from mcp import types

from fntools._records import ToolResult
from fntools._registry.dispatch import Route
from fntools._schema.user_schema import under_key, validator
from fntools._schema.walk import Schema
from fntools._stringify.excerpts import was_cut
from fntools._stringify.result import Stringifier
from fntools._stringify.text import stringify
from fntools._support.text import shorten
from fntools.mcp._remote_results import is_for_user_only
from fntools.providers.mcp import RESULT_KEY, describes_object

Model = TypeVar("Model", bound=pydantic.BaseModel)


def to_call_result(
    result: ToolResult, route: Route, output_schema: Schema | None
) -> types.CallToolResult:
    """Make the answer to a completed call, for a client that was promised `output_schema`."""
    content = _text_and_pictures(result)
    pipeline, value = route.pipeline, result.value
    if pipeline is not None and route.may_send_value(result):
        if isinstance(value, types.CallToolResult):
            return _check_own_result(_as_written(value), result.name, output_schema)
        content = _own_blocks(value, pipeline.stringifier) or content
        if pipeline.is_remote and output_schema is not None and not was_cut(result.text):
            # Another server's text has all of its data and may say more, so read the data alone.
            result = pipeline.stringifier.to_result(value, None, ())
    elif any(_is_block(item) and is_for_user_only(item) for item in _items(value)):
        for block in content:  # The text that is served in place of such a block may quote it.
            block.annotations = types.Annotations(audience=["user"])
    if result.is_error or output_schema is None:
        return types.CallToolResult(content=content, is_error=result.is_error)
    return _with_structured_content(result, output_schema, content)


def _as_written(model: Model) -> Model:
    """Copy `model` from its text. The SDK would also send the fields that the text leaves out."""
    return model.model_validate_json(stringify(model))


def _items(value: Any) -> Sequence[Any]:
    if isinstance(value, types.CallToolResult):
        return value.content
    return value if isinstance(value, list | tuple) else [value]


def _check_own_result(
    own: types.CallToolResult, name: str, output_schema: Schema | None
) -> types.CallToolResult:
    """Give a function's own `CallToolResult` as it is, unless it breaks the promised schema."""
    if own.is_error or output_schema is None:
        return own
    data = own.structured_content
    if data is None:
        return _schema_error(name, "it has no structured content", own.content)
    if describes_object(output_schema):
        served_schema = {**output_schema, "type": "object"}
    else:
        served_schema = under_key(output_schema, RESULT_KEY)
    problem = next(validator(served_schema).iter_errors(data), None)
    return own if problem is None else _schema_error(name, problem.message, own.content)


def _schema_error(
    name: str, reason: str, content: list[types.ContentBlock]
) -> types.CallToolResult:
    notice = (
        f'"{name}" did run, but its result does not fit its output schema: '
        f"{shorten(reason, 300)}. The result was:"
    )
    return types.CallToolResult(content=[types.TextContent(text=notice), *content], is_error=True)


def _text_and_pictures(result: ToolResult) -> list[types.ContentBlock]:
    pictures = [
        types.ImageContent(data=image._base64(), mime_type=str(image.media_type))
        for image in result.images
    ]
    return [types.TextContent(text=result.text), *pictures]


def _own_blocks(value: Any, stringifier: Stringifier) -> list[types.ContentBlock]:
    """Give the content of a value that has the SDK's own blocks, or nothing if it has none."""
    items = _items(value)
    kinds = set(map(type, items))  # A long list has few of them.
    if not any(issubclass(kind, types.ContentBlock) for kind in kinds):
        return []
    content: list[types.ContentBlock] = []
    for are_blocks, group in itertools.groupby(items, _is_block):
        run = list(group)
        if are_blocks:
            content += map(_as_written, run)
        else:
            part = run if len(run) > 1 else run[0]
            content += _text_and_pictures(stringifier.to_result(part, None, ()))
    return content


def _is_block(item: object) -> bool:
    return isinstance(item, types.ContentBlock)


def _with_structured_content(
    result: ToolResult, schema: Schema, content: list[types.ContentBlock]
) -> types.CallToolResult:
    """Read the structured content from the final text, or else say that it does not fit."""
    is_object = describes_object(schema)
    checker = validator({**schema, "type": "object"} if is_object else schema)
    candidates = _candidate_data(result)
    for data in candidates:
        if checker.is_valid(data):
            structured = data if is_object else {RESULT_KEY: data}
            return types.CallToolResult(content=content, structured_content=structured)
    reason = "its text is not JSON, and may have been shortened"
    for data in candidates:
        if data is not result.text:
            reason = next(checker.iter_errors(data)).message
    return _schema_error(result.name, reason, content)


def _candidate_data(result: ToolResult) -> list[Any]:
    """List the data that the final text may stand for, the likeliest first."""
    text = result.text
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return [text]
    return [text, data] if isinstance(result.value, str) else [data, text]

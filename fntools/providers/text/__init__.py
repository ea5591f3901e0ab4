"""A model's raw text, in which it writes its calls, and the messages that chat templates take.

No model's name is needed: `_formats` has the table of formats, and `_reader` reads them all.
"""

import io
from collections.abc import Sequence
from typing import Any

from fntools._records import Event, ToolResult
from fntools._schema.walk import Schema, transform
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers import _echo
from fntools.providers._content import PictureLimits, contents
from fntools.providers._dialects import Dialect
from fntools.providers._export import distinct, export
from fntools.providers._reply import Data, Reply

__all__ = ["call_schema", "definitions", "messages", "read"]

_DIALECT = Dialect("a chat template", name="text", inlines=True, needs_items=True)


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a chat template. `strict` is ignored: see `call_schema`.

    Raises:
        DefinitionError: If two tools have one name, or a schema cannot be expressed.
    """
    # Some templates fail on a tool without a description, so an empty one is kept.
    return [
        {
            "type": "function",
            "function": each.described(description=each.description, parameters=each.schema),
        }
        for each in export(tools, _DIALECT)
    ]


def call_schema(tools: Tools) -> Schema:
    """Give the JSON Schema of one call to any of `tools`, for constrained decoding.

    A call is `{"name": ..., "arguments": {...}}`, which `respond` reads as it is.

    Raises:
        DefinitionError: If there are no tools, or as `definitions` does.
    """
    calls = []
    shared: dict[str, Schema] = {}
    for each in export(tools, _DIALECT):
        arguments = _with_own_references(each.schema, each.name)
        for key, part in arguments.pop("$defs", {}).items():
            shared[f"{each.name}.{key}"] = part
        properties = {"name": {"type": "string", "const": each.name}, "arguments": arguments}
        closed = {"required": list(properties), "additionalProperties": False}
        calls.append({"type": "object", "properties": properties, **closed})
    if not calls:
        raise DefinitionError("call_schema needs at least one tool.")
    return {"anyOf": calls, "$defs": shared} if shared else {"anyOf": calls}


def _with_own_references(schema: Schema, name: str) -> Schema:
    """Put the tool's `name` into each reference, and drop what would give them another base."""

    def change(node: Schema) -> Schema:
        if "$ref" in node:
            node["$ref"] = node["$ref"].replace("#/$defs/", f"#/$defs/{name}.", 1)
        return {key: item for key, item in node.items() if key not in ("$id", "$schema", "$anchor")}

    return transform(schema, change)


def read(response: str, tools: Tools = ()) -> Reply:
    """Read `response`, which is all that the model wrote.

    Args:
        response: The text.
        tools: Those that the model was offered. Their schemas give bare values their types, and a
            call without a mark counts only if it names one of them.

    Raises:
        DefinitionError: If `response` is not a string.
    """
    from fntools.providers.text._calls import read_text

    by_name = {}
    for tool in distinct(tools):
        by_name[tool.name] = by_name[tool.wire_name] = tool
    return read_text(as_written(response).text, by_name.get)


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write a tool message for each of `results`. A picture becomes a note."""
    names = _echo.names_to_answer(results, reply, r"[A-Za-z0-9_-]{1,64}")
    shown = contents(results, marks_errors=False, limits=PictureLimits(types=()))
    return [
        {"role": "tool", "name": name, "tool_call_id": each.result.call_id, "content": each.text}
        for name, each in zip(names, shown, strict=True)
    ]


def as_written(response: str) -> Reply:
    """Give the text as it is. `respond` looks for calls afterwards, as it knows the tools."""
    if not isinstance(response, str):
        raise DefinitionError(
            f'"text" takes a string or a stream of strings, not a {type(response).__name__}. For '
            'the response of a server, give "openai" or "ollama" with text_calls=True.'
        )
    return Reply([], [], response)


class StreamFolder(io.StringIO):
    is_complete = True
    """A stream of strings has no last chunk. Only a call itself shows that it is cut off."""

    def add(self, chunk: Any) -> Sequence[Event]:
        self.write(as_written(chunk).text)
        return [Event("text", chunk)]

    def response(self) -> Any:
        return self.getvalue()

"""The Model Context Protocol's `tools/list`. It takes any schema, and has no strict mode."""

import re

from fntools._schema.user_schema import under_key
from fntools._schema.walk import Schema, resolve
from fntools._tool.function_tool import FunctionTool
from fntools._tool.tool_lists import Tools
from fntools.providers._export import Exported, distinct, options_for
from fntools.providers._reply import Data

__all__ = ["definitions"]

RESULT_KEY = "result"
"""The key under which structured content has a value that is no object."""


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a listing, with their annotations and output schemas.

    Args:
        tools: A list of tools, or a registry.
        strict: Ignored.

    Raises:
        DefinitionError: If two tools have one name.
    """
    return [_definition(tool) for tool in distinct(tools)]


def describes_object(schema: Schema) -> bool:
    """Tell whether a value that fits this output schema can be structured content as it is."""
    if "type" in schema:
        return schema["type"] in ("object", ["object"])
    if "$ref" in schema:
        target = resolve(schema, schema["$ref"])
        return isinstance(target, dict) and target.get("type") == "object"
    return "properties" in schema


def _definition(tool: FunctionTool) -> Data:
    name = tool.name if re.fullmatch(r"[A-Za-z0-9._-]+", tool.name) else tool.wire_name
    options = options_for(tool, "mcp")
    exported = Exported(name, tool.description, tool.parameters, False, tool, options)
    fields: Data = {"inputSchema": exported.schema}
    if tool.annotations:
        fields["annotations"] = dict(tool.annotations)
    output = tool.output_schema
    if output is not None:
        fields["outputSchema"] = _with_object_root(output)
    return exported.described(**fields)


def _with_object_root(schema: Schema) -> Schema:
    """Give `schema` the root that the handshake era requires. Both eras get the same."""
    if not describes_object(schema):
        return under_key(schema, RESULT_KEY)
    root = {**schema, "type": "object"}
    if "properties" in root:  # That era's clients refuse the whole list for a boolean here.
        root["properties"] = {key: _as_mapping(each) for key, each in root["properties"].items()}
    return root


def _as_mapping(schema: Schema | bool) -> Schema:
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    return schema

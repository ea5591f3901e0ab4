"""Reading a tool's definition as OpenAI, Anthropic or MCP writes it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from fntools._records import ToolSpec
from fntools._schema.user_schema import SCHEMA_KEYS
from fntools._support.json_data import is_model
from fntools.errors import DefinitionError

_COMMON_KEYS = {"name", "description", "type", "strict", "annotations", *SCHEMA_KEYS}
_MCP_KEYS = {"title", "output_schema", "icons", "meta", "execution"}
"""MCP's SDK also writes `input_schema`, and these beside it."""


def is_spec(value: object) -> bool:
    """Tell whether `value` is a tool's whole definition, and not only its schema."""
    if isinstance(value, Mapping):
        return isinstance(value.get("name"), str) or "function" in value
    return isinstance(value, ToolSpec)


def spec_fields(spec: Any) -> Mapping[str, Any]:
    """Find the mapping that holds the name, whichever SDK object or wrapper it comes in."""
    if isinstance(spec, ToolSpec):
        spec = asdict(spec)
    elif is_model(type(spec)):
        spec = spec.model_dump(by_alias=True, exclude_none=True)
    if isinstance(spec, Mapping) and isinstance(spec.get("function"), Mapping):
        spec = spec["function"]
    if not isinstance(spec, Mapping) or "name" not in spec:
        raise DefinitionError(
            "A tool's definition is a ToolSpec, or a mapping with a name. For a bare JSON Schema, "
            "use FunctionTool.new."
        )
    return spec


def read_spec(spec: Any) -> ToolSpec:
    """Read a definition in any of those forms."""
    fields = spec_fields(spec)
    name = fields["name"]
    schema = next((fields[key] for key in SCHEMA_KEYS if fields.get(key) is not None), None)
    misplaced = fields.keys() & {"schema", "properties", "parametersJsonSchema", "params"}
    if schema is None and misplaced:
        raise DefinitionError(f'Tool {name!r}: put its schema under "parameters".')
    if schema is not None and not isinstance(schema, Mapping):
        raise DefinitionError(f"Tool {name!r}: its schema must be a mapping.")
    found = ToolSpec(name, fields.get("description") or "", strict=fields.get("strict"))
    return found if schema is None else replace(found, parameters=dict(schema))


def provider_options_in(spec: Any) -> dict[str, dict[str, Any]]:
    """Collect the further keys of an Anthropic or a Responses definition, such as cache markers."""
    fields = spec_fields(spec)
    further = {
        key: value for key, value in fields.items() if key not in _COMMON_KEYS and value is not None
    }
    kind = str(fields.get("type"))
    if re.fullmatch(r"\w+_\d{8}", kind):  # A tool that Anthropic defines, such as bash_20250124.
        return {"anthropic": further | {"type": kind}}
    if "input_schema" in fields:
        further = {key: value for key, value in further.items() if key not in _MCP_KEYS}
        return {"anthropic": further} if further else {}
    if kind == "custom":
        return {"openai-responses": further | {"type": kind}}
    if kind == "function" and further:
        return {"openai-responses": further}
    return {}

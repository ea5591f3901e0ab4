"""Tools from a TOML file. The format is stored data: keys may be added, but none may change."""

from __future__ import annotations

import io
import json
import math
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from fntools._define.signature.docstrings import read_docstring
from fntools._registry.registry import ToolRegistry
from fntools._support import importing
from fntools._support.text import did_you_mean
from fntools._tool import constructors
from fntools._tool.decorator import create_tool_from_function
from fntools._tool.function_tool import FunctionTool
from fntools._tool.options import Options
from fntools._tool.specs import is_spec, read_spec
from fntools.errors import DefinitionError

_KEYS = ("name", "description", "schema", "implementation", *Options.__struct_fields__)
_IMPLEMENTATION_KEYS = ("type", "script", "module", "function")


def load_tools(path: str | os.PathLike[str]) -> ToolRegistry:
    """The `[[tools]]` of a TOML file. This runs its scripts, so load only what you trust."""
    path = Path(path)
    document = _read(path, tomllib.loads)
    entries = document.get("tools")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise DefinitionError(
            f"{path}: it has no [[tools]] entries. Start each tool with a line [[tools]]."
        )
    registry = ToolRegistry()
    scripts: dict[Path, ModuleType] = {}
    for number, entry in enumerate(entries, 1):
        try:
            made = _tool(entry, path.absolute().parent, scripts)
            if made.name in registry.list():
                raise DefinitionError("an earlier entry has the same name, so this is a duplicate")
            registry.register(made)
        except DefinitionError as error:
            label = f" ({entry['name']!r})" if "name" in entry else ""
            reason = str(error).removeprefix(f"Tool {entry.get('name')!r}: ").rstrip(".")
            raise DefinitionError(f"{path}, tool {number}{label}: {reason}.") from error.__cause__
    return registry


def _read(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        data = path.read_bytes()
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
        return parse(text)
    except OSError as error:
        raise DefinitionError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise DefinitionError(
            f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8"
        ) from None
    except ValueError as error:
        kind = "TOML" if parse is tomllib.loads else "JSON"
        raise DefinitionError(f"{path} is not valid {kind}: {error}") from None


def _check_keys(table: dict[str, Any], known: Collection[str], texts: Collection[str]) -> None:
    for key, value in table.items():
        if key not in known:
            raise DefinitionError(
                f"unknown key {key!r}{did_you_mean(key, known)}. The keys are {', '.join(known)}"
            )
        if key in texts and not isinstance(value, str):
            raise DefinitionError(f"{key} must be a string, not {value!r}")


def _beside(folder: Path, written: str) -> Path:
    path = folder / os.path.expanduser(written)
    return path if path.exists() else folder / written.replace("\\", "/")  # As Windows writes it.


def _tool(entry: dict[str, Any], folder: Path, scripts: dict[Path, ModuleType]) -> FunctionTool:
    _check_keys(entry, _KEYS, ("name", "description"))
    options = _options(entry)
    for key in ("name", "implementation"):
        if key not in entry:
            raise DefinitionError(f"it has no {key}")
    name, description = entry["name"], entry.get("description")
    schema = _schema(entry.get("schema"), folder)
    if is_spec(schema):
        spec = read_spec(schema)
        if spec.name != name:
            raise DefinitionError(f"its schema is the definition of another tool, {spec.name!r}")
        schema = spec.parameters
        if description is None and spec.description:
            description = spec.description
        options = {"strict": spec.strict, **options}
    function_name, function = _function(entry["implementation"], folder, scripts)
    if function_name != "execute" or isinstance(function, FunctionTool):
        return create_tool_from_function(function, description, schema, name=name, **options)
    if description is None:
        description = read_docstring(function.__doc__).description
        if not description and schema:
            description = schema.get("description", "")
    given: Any = constructors.FROM_ANNOTATION if schema is None else schema
    return FunctionTool._of(
        constructors.from_schema(name, description, given, function, None, options)
    )


def _options(entry: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for key, value in entry.items():
        if key in Options.__struct_fields__:
            options[key] = None if value == math.inf else value  # TOML has no None to lift a limit.
    return options


def _schema(written: Any, folder: Path) -> dict[str, Any] | None:
    if written is None:
        return None
    if isinstance(written, str) and written.lstrip().startswith("{"):
        try:
            written = json.loads(written)
        except ValueError as error:
            raise DefinitionError(f"its schema is not valid JSON: {error}") from None
    elif isinstance(written, str):
        written = _read(_beside(folder, written), json.loads)
    if not isinstance(written, dict):
        raise DefinitionError(
            "its schema must be a table, or the path of a JSON file that holds an object"
        )
    return written


def _function(table: Any, folder: Path, scripts: dict[Path, ModuleType]) -> tuple[str, Any]:
    if not isinstance(table, dict):
        raise DefinitionError(
            'implementation must be a table, such as { type = "python", script = "tool.py" }'
        )
    if table.get("type", "python") != "python":
        raise DefinitionError(
            f'the implementation type {table["type"]!r} is not supported. Only "python" is'
        )
    _check_keys(table, _IMPLEMENTATION_KEYS, _IMPLEMENTATION_KEYS)
    if ("script" in table) == ("module" in table):
        raise DefinitionError("implementation needs either a script or a module")
    if "module" in table:
        module = importing.import_module(table["module"], folder)
    else:
        path = _beside(folder, table["script"]).resolve()
        if path not in scripts:
            scripts[path] = importing.run_script(path)
        module = scripts[path]
    name = table.get("function", "execute")
    function = importing.attribute(module, name)
    if not callable(function):
        raise DefinitionError(f"{name!r} is a {type(function).__name__}, not a function")
    return name, function

"""LangChain's tools as a registry."""

import contextlib
import dis
import inspect
import re
import traceback
import uuid
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from fntools._define.signature.hidden import HiddenMark
from fntools._define.types.defaults import admits_none
from fntools._registry.registry import ToolRegistry
from fntools._schema.secrets import without_secret_defaults
from fntools._schema.walk import Schema, descend, inline, transform
from fntools._support.extras import require
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError, InvalidArguments, ToolError
from fntools.integrations._langchain_output import value_of

_HIDDEN = inspect.Parameter(
    "name", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[Any, HiddenMark]
)
_NOT_GIVEN = object()
"""The default of an injected argument that has a default of its own in LangChain."""
_NO_RESULT = r"None|NotImplemented|\w*(?:Error|Exception)"


def from_langchain(tools: Iterable[Any]) -> ToolRegistry:
    """Make a registry of LangChain's tools, whose schemas it enforces.

    An injected argument becomes a hidden parameter, so its value comes from `context` or `bind`.
    A `ToolException` is a `ToolError`, and `return_direct` is `final`.

    Args:
        tools: `BaseTool`s, such as a toolkit's `get_tools()`.

    Raises:
        DefinitionError: If one is no `BaseTool`, its schema is invalid, or two have one name.
        ImportError: If the extra `langchain` is not installed.
    """
    host = require("langchain_core.tools.base", "langchain-core", "langchain")
    listed = list(tools) if isinstance(tools, Iterable) else [None]
    if not all(isinstance(each, host.BaseTool) for each in listed):
        raise DefinitionError(
            "from_langchain takes a list of LangChain's tools, such as [search] or "
            "toolkit.get_tools()."
        )
    return ToolRegistry([_convert(host, each) for each in listed])


def _convert(host: Any, theirs: Any) -> FunctionTool:
    from langchain_core.utils.function_calling import convert_to_openai_function

    definition = convert_to_openai_function(theirs)
    injected, wants_id = _injected_arguments(host, theirs)
    model_schema = _model_schema(theirs)
    # LangChain drops an unknown key in silence, and takes an injected one from anyone.
    if injected or not isinstance(theirs.args_schema, dict):
        parameters = _closed(model_schema) if model_schema else definition["parameters"]
        definition["parameters"] = {"additionalProperties": False, **parameters}
    # Only its answer to a whole call tells an error that it has handled from a value.
    needs_whole_call = wants_id or theirs.handle_tool_error or theirs.handle_validation_error

    def request(arguments: dict[str, Any], hidden: dict[str, Any]) -> dict[str, Any]:
        given = {
            key: value for key, value in (arguments | hidden).items() if value is not _NOT_GIVEN
        }
        if needs_whole_call or given.get("type") == "tool_call":
            return {"type": "tool_call", "name": theirs.name, "args": given, "id": uuid.uuid4().hex}
        return given

    def call(arguments: dict[str, Any], /, **hidden: Any) -> Any:
        with _telling_errors(host, theirs, hidden):
            return value_of(host, theirs.invoke(request(arguments, hidden)))

    async def acall(arguments: dict[str, Any], /, **hidden: Any) -> Any:
        with _telling_errors(host, theirs, hidden):
            return value_of(host, await theirs.ainvoke(request(arguments, hidden)))

    function: Any = acall if _has_async_code(host, theirs) else call
    whole = inspect.Parameter("__arguments", inspect.Parameter.POSITIONAL_ONLY)
    function.__signature__ = inspect.Signature([whole, *injected])
    options = {"final": theirs.return_direct}
    if model_schema and _has_nullable_secret_default(model_schema):
        options["strict"] = False  # A strict model omits a key by null, which would replace it.
    return FunctionTool.from_spec(definition, function, **options)


def _model_schema(theirs: Any) -> Schema | None:
    """Give the schema that the tool's pydantic model writes.

    LangChain's own definition lets anything pass where a record holds others of its kind.
    """
    model = theirs.tool_call_schema
    if isinstance(model, dict) or (theirs.args_schema is None and hasattr(theirs, "func")):
        return None  # The schema was given, or the tool takes one string.
    write_schema = getattr(model, "model_json_schema", None) or model.schema
    return dict(write_schema())


def _has_nullable_secret_default(schema: Schema) -> bool:
    nodes = zip(descend(schema), descend(without_secret_defaults(schema)), strict=True)
    return any(
        "default" in whole and "default" not in shown and admits_none(whole)
        for whole, shown in nodes
    )


def _closed(model_schema: Schema) -> Schema:
    """Copy a schema without its secret defaults, so that each record refuses unknown keys."""

    def close(node: Schema) -> Schema:
        node.pop("title", None)
        if "properties" in node:
            node.setdefault("additionalProperties", False)
        return node

    schema = inline(transform(without_secret_defaults(model_schema), close))
    schema.pop("description", None)  # It is the tool's.
    return schema


def _has_async_code(host: Any, theirs: Any) -> bool:
    """Choose between the two methods before any call, since trying both might run a tool twice."""
    method = type(theirs)._arun
    if method is host.BaseTool._arun or getattr(theirs, "func", None):
        return False  # It would only start a thread, or the tool has a sync function too.
    sync_method = inspect.unwrap(type(theirs)._run)
    if _is_stub(sync_method) and "NotImplementedError" in sync_method.__code__.co_names:
        return True  # There is no other, even if this one always raises.
    return not _is_stub(method)


def _is_stub(method: Any) -> bool:
    """Tell whether a method can return nothing but None, `NotImplemented` or an exception."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    if code is None:
        return False
    first_value = None
    for step in dis.get_instructions(code):
        if first_value is None and re.search("LOAD|CONST|BUILD", step.opname):
            first_value = step.argval
        if step.opname in ("RETURN_VALUE", "RETURN_CONST"):
            return bool(re.fullmatch(_NO_RESULT, str(first_value)))
    return True


@contextlib.contextmanager
def _telling_errors(host: Any, theirs: Any, hidden: dict[str, Any]) -> Iterator[None]:
    """Tell the model of a `ToolException`, and of a validator's refusal if nothing is hidden."""
    try:
        yield
    except host.ToolException as error:
        raise ToolError(str(error)) from error
    except host.ValidationError as error:
        if hidden or not _came_before_the_body(error):
            raise
        problems = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
        lines = "".join(f"\n- {path or 'arguments'}: {message}" for path, message in problems)
        raise InvalidArguments(f'Invalid arguments for "{theirs.name}":{lines}', problems) from None


def _came_before_the_body(error: Exception) -> bool:
    """Tell whether LangChain raised `error` as it parsed the arguments.

    The error itself cannot tell, since the body may use the same model, or call another tool.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name in ("_run", "_arun"):
            return False
        if frame.f_code.co_name == "_to_args_and_kwargs":
            return True
    return False


def _injected_arguments(host: Any, theirs: Any) -> tuple[list[inspect.Parameter], bool]:
    """Give a hidden parameter for each injected argument, and whether the call's id is one."""
    schema = theirs.get_input_schema()
    kinds = host.get_all_basemodel_annotations(schema)
    names = set(theirs._injected_args_keys)
    id_names = names & {"tool_call_id"}
    for name, kind in kinds.items():
        if host._is_injected_arg_type(kind, host.InjectedToolCallId):
            id_names.add(name)
        elif host._is_injected_arg_type(kind):
            names.add(name)
    fields = host.get_fields(schema)
    parameters = []
    for name in sorted(names - id_names - {"tool_call_id"}):
        is_required = name in fields and fields[name].is_required()
        default = inspect.Parameter.empty if is_required else _NOT_GIVEN
        parameters.append(_HIDDEN.replace(name=name, default=default))
    return parameters, bool(id_names)

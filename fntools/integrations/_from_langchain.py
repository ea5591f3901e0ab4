"""LangChain's tools as a registry."""

import base64
import contextlib
import inspect
import uuid
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from fntools._define.signature.hidden import HiddenMark
from fntools._records import Image
from fntools._registry.registry import ToolRegistry
from fntools._support.extras import require
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError, InvalidArguments, ToolError

_HIDDEN = inspect.Parameter(
    "name", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[Any, HiddenMark]
)
_NOT_GIVEN = object()
"""The default of an injected argument that has a default of its own in LangChain."""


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
    if injected or not isinstance(theirs.args_schema, dict):
        # LangChain drops an unknown key in silence, and takes an injected one from anyone.
        definition["parameters"] = {"additionalProperties": False, **definition["parameters"]}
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
            return _value(host, theirs.invoke(request(arguments, hidden)))

    async def acall(arguments: dict[str, Any], /, **hidden: Any) -> Any:
        with _telling_errors(host, theirs, hidden):
            return _value(host, await theirs.ainvoke(request(arguments, hidden)))

    # Every tool has both methods. One that has no async code of its own only starts a thread.
    has_async_code = type(theirs)._arun is not host.BaseTool._arun
    function: Any = acall if has_async_code and not getattr(theirs, "func", None) else call
    whole = inspect.Parameter("__arguments", inspect.Parameter.POSITIONAL_ONLY)
    function.__signature__ = inspect.Signature([whole, *injected])
    return FunctionTool.from_spec(definition, function, final=theirs.return_direct)


@contextlib.contextmanager
def _telling_errors(host: Any, theirs: Any, hidden: dict[str, Any]) -> Iterator[None]:
    """Tell the model of a `ToolException`, and of a validator's refusal if nothing is hidden."""
    try:
        yield
    except host.ToolException as error:
        raise ToolError(str(error)) from error
    except host.ValidationError as error:
        if hidden or error.title != theirs.get_input_schema().__name__:
            raise
        problems = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
        lines = "".join(f"\n- {path or 'arguments'}: {message}" for path, message in problems)
        raise InvalidArguments(f'Invalid arguments for "{theirs.name}":{lines}', problems) from None


def _injected_arguments(host: Any, theirs: Any) -> tuple[list[inspect.Parameter], bool]:
    """Give a hidden parameter for each injected argument, and whether the call's id is one."""
    schema = theirs.get_input_schema()
    kinds = host.get_all_basemodel_annotations(schema)
    ids = [k for k, v in kinds.items() if host._is_injected_arg_type(v, host.InjectedToolCallId)]
    names = {k for k, v in kinds.items() if host._is_injected_arg_type(v)}
    fields, parameters = host.get_fields(schema), []
    for name in sorted((names | theirs._injected_args_keys) - {*ids, "tool_call_id"}):
        is_required = name in fields and fields[name].is_required()
        default = inspect.Parameter.empty if is_required else _NOT_GIVEN
        parameters.append(_HIDDEN.replace(name=name, default=default))
    return parameters, bool(ids) or "tool_call_id" in theirs._injected_args_keys


def _value(host: Any, output: Any) -> Any:
    """Take the value out of a tool's output. An artifact is not for the model, and is dropped."""
    if isinstance(output, host.ToolMessage):
        if output.status == "error":
            raise ToolError(output.text)
        output = output.content
    items = output if isinstance(output, list) else [output]
    if any(isinstance(item, host.ToolOutputMixin) for item in items):
        raise ToolError("The tool did run, but gave a command that only LangGraph can carry out.")
    parts = list(map(_text_or_picture, items))
    if items is not output or not parts or any(part is None for part in parts):
        return output
    return parts[0] if len(parts) == 1 else parts


def _text_or_picture(block: Any) -> str | Image | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "image", "base64": str(data), "mime_type": str(media_type)}:
            return Image(base64.b64decode(data), media_type)
    return None

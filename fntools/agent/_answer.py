"""A typed answer: the tool through which the model gives it, and a reply that is one by itself."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import msgspec

from fntools._records import ToolCall
from fntools._registry.index import ToolIndex
from fntools._tool.function_tool import FunctionTool
from fntools.errors import DefinitionError

ANSWER = "answer"
REMINDER = f'Give your final answer by calling the tool "{ANSWER}".'

_DESCRIPTION = "Give your final answer. Call this once, when all other work is done."
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def answer_tool(output_type: Any) -> FunctionTool:
    if isinstance(output_type, list | tuple):
        raise DefinitionError("output_type is one type. For a choice, write a union: A | B.")
    return FunctionTool.new(
        ANSWER, _DESCRIPTION, output_type, _as_it_is, final=True, executor="inline"
    )


def _as_it_is(value: Any, /) -> Any:
    return value


def check_no_rival(index: ToolIndex) -> None:
    """Refuse a tool that could end the run with a value of another type."""
    for name, entry in index.by_name.items():
        if name == ANSWER or entry.pipeline.options.final:
            raise DefinitionError(
                f'With output_type, only the agent\'s own tool "{ANSWER}" ends a run. So the tool '
                f"{name!r} can neither be final nor have that name. Change it with .replace(...)."
            )


def answer_in(text: str, answer: FunctionTool) -> ToolCall | None:
    """Give the call that a reply stands for, if it is only a valid answer, bare or fenced."""
    text = text.strip()
    fenced = _FENCED.fullmatch(text)
    if fenced is not None:
        text = fenced[1]
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    readings = [text] if isinstance(data, dict) else []
    if answer._pipeline.plan.wraps_input:  # The type is no object, so its value has a key.
        readings.append(f'{{"input": {text}}}')
    for arguments in readings:
        with contextlib.suppress(Exception):  # A validator may raise anything.
            answer._pipeline.parser.validate(arguments, repair=False)
            return ToolCall(ANSWER, arguments)
    return None

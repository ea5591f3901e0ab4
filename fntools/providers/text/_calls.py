"""From a model's whole text to a `Reply`. Here bare values get their types from the schemas."""

import contextlib
import re
from typing import Any

from fntools._parse.input import MAX_DEPTH, NOT_UNICODE, as_text
from fntools._parse.repair.rules import Document, Rules
from fntools._parse.repair.text import read_arguments, read_json
from fntools._parse.repair.values import MAX_VALUES, ValueRepairer, encode
from fntools._records import ToolCall
from fntools._schema.shape import ValidationFailure
from fntools._tool.function_tool import FunctionTool
from fntools.providers import _echo
from fntools.providers._protocol import FindTool
from fntools.providers._reply import INCOMPLETE, MISSING_CALL, Data, Reply, with_valid_unicode
from fntools.providers.text._formats import AMBIGUOUS_MARKS, MARKS, RECIPIENT, Bare, Written, any_of
from fntools.providers.text._literals import Cursor, read_literal
from fntools.providers.text._reader import Reader

_MARK = re.compile(any_of({*MARKS, RECIPIENT}.difference(AMBIGUOUS_MARKS)))


def read_text(text: str, find_tool: FindTool, set_apart: str = "") -> Reply:
    """Read a whole text. The echo is a message for a chat template.

    `set_apart` is the reasoning that a server has taken out of the text.
    """
    reader = Reader(find_tool)
    reasoning, visible = (event.text for event in reader.add(text, is_last=True))
    calls, unreadable = _calls_of(reader.calls, find_tool)
    message: Data = {"role": "assistant", "content": visible}
    if calls:
        message["tool_calls"] = list(map(_echoed, calls))
    turn = with_valid_unicode([message] if visible or calls else [])
    stopped = None
    if not calls and reader.kind == "reasoning":
        stopped = INCOMPLETE
    elif not calls and not visible.strip() and _holds_a_call(set_apart + reasoning, find_tool):
        stopped = MISSING_CALL
    return Reply(
        calls,
        turn,
        visible,
        stopped,
        discarded_call=stopped == MISSING_CALL,
        unreadable=unreadable,
        reasoning=reasoning,
    )


def _calls_of(written: list[Written], find_tool: FindTool) -> tuple[list[ToolCall], dict[int, str]]:
    """Give the calls, and by its position what to tell the model of each that cannot be read."""
    calls, unreadable = [], {}
    ids = [{"id": each.id} for each in written]
    _echo.assign_unique_ids(ids, "id")
    for position, each in enumerate(written):
        problem = None
        try:
            arguments = _arguments(each, find_tool(each.name))
        except ValidationFailure as error:
            _path, problem = error.problems[0]
        except UnicodeError:
            problem = f"it {NOT_UNICODE}"
        if problem is not None:
            arguments = "{"  # Every tool refuses these, should someone pass them on.
            unreadable[position] = f"The call was not run: {problem.rstrip('.')}. Write it again."
        calls.append(ToolCall(each.name, arguments, ids[position]["id"]))
    return calls, unreadable


def _holds_a_call(reasoning: str, find_tool: FindTool) -> bool:
    """Tell whether `reasoning` has a call's mark, even in code, or a call of any other form."""
    reader = Reader(find_tool)
    reader.add(reasoning, is_last=True)
    return bool(reader.calls or _MARK.search(reasoning))


def _echoed(call: ToolCall) -> Data:
    name, arguments = _echo.legal_name(call.name), _echo.arguments_as_object(call.arguments)
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _arguments(written: Written, tool: FunctionTool | None) -> str:
    """Give the text of an object. Anything else is refused here, as a text tool would take it."""
    if written.problem is not None:
        raise ValidationFailure(written.problem)
    if isinstance(written.arguments, str):
        value = read_arguments(as_text(written.arguments), [], repair=True)
        if not isinstance(value, dict):
            raise ValidationFailure("its arguments are not an object.")
        if written.arguments.startswith("{"):
            return written.arguments  # As it is, since whether to repair it is up to the tool.
        return as_text(encode(value))
    values = written.arguments or {}
    bare = [key for key, value in values.items() if isinstance(value, Bare)]
    if bare:
        rules = _rules_of(tool)
        values = values | {key: _typed(key, values, rules) for key in bare}
    return as_text(encode(values))


def _rules_of(tool: FunctionTool | None) -> Rules:
    is_inferred = tool is not None and tool._pipeline.plan.contract.user_schema is None
    document = Document({} if tool is None else tool.parameters, inferred=is_inferred)
    return Rules([(document.root, document)], {})


def _typed(key: str, values: Data, arguments: Rules) -> Any:
    """Give what the bare value of `key` means, by the rules of all the arguments."""
    text = str(values[key])
    swallowed = set(re.findall(r"\n<parameter=([\w-]+)>\n", text)) & arguments.properties.keys()
    if not swallowed <= values.keys() and "</parameter>" not in text:  # Qwen forgets it at times.
        raise ValidationFailure("a value lacks its closing tag, and runs into the next")
    options = _options_for(key, arguments)
    takes_text = any(each.wants("string") for each in options)
    if takes_text and text != text.strip():  # No template puts space around another value.
        return text
    value = _decoded(text, takes_text)
    if isinstance(value, str):
        return text
    if not takes_text:
        return value
    checker = ValueRepairer(repair=False, room=MAX_VALUES)
    fits = any(not checker.attempt(value, each).violations for each in options)
    return value if fits else text


def _options_for(key: str, arguments: Rules) -> list[Rules]:
    """Give the rules of each thing that the value of `key` may be, through all unions."""
    declared = [each.properties[key] for each in arguments.leaves if key in each.properties]
    options: list[Rules] = []
    for rules in declared or [arguments.at_key(key)]:
        options += rules.leaves
    return options


def _decoded(text: str, takes_text: bool) -> Any:
    """Read `text` as JSON or a Python literal, or else give it back."""
    with contextlib.suppress(ValidationFailure):
        return read_json(text, [], repair=text in ("True", "False", "None"), depth=MAX_DEPTH - 1)
    with contextlib.suppress(ValueError):
        cursor = Cursor(text)
        # Where text will do, +4930123 and (1) are text.
        if not takes_text or cursor.peek(r"""\[|\{\s*["']"""):
            value = read_literal(cursor, 2)
            return value if cursor.peek(r"\Z") else text
    return text

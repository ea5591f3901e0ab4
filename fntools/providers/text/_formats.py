# ruff: noqa: RUF001 (DeepSeek's tags have a full-width bar)
"""How open models write their calls: the table of formats, and the bodies that its rows name."""

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fntools._parse.input import MAX_DEPTH, TOO_DEEP
from fntools.providers.text._literals import UNFINISHED, Cursor, read_literal


class Bare(str):
    """A value that was written without quotes, so that only the schema knows its type."""


class Written(NamedTuple):
    """A call as it stands in the text."""

    name: str
    arguments: str | dict[str, Any] | None = None
    """JSON as it was written, or the values by their keys. None if the call left them out."""
    problem: str | None = None
    """Why it cannot be read."""
    id: str | None = None
    """The id that the model gave it, if any."""


def any_of(literals: Iterable[str]) -> str:
    """Give a pattern for the longest of `literals` that matches."""
    return "(?:" + "|".join(map(re.escape, sorted(literals, key=len, reverse=True))) + ")"


END_TOKENS = {
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>",
    "<|endoftext|>",
    "</s>",
    "<|return|>",
    "<|observation|>",
    "<|tool_response>",
    "<turn|>",
    "<｜end▁of▁sentence｜>",
    "<|eot|>",
    "<|eom|>",
    "<|user|>",
    "[e~[",
    "<end_of_turn>",
}
"""A model's turn ends at the first of these. What it writes after that, it has made up."""
END_TOKEN = any_of(END_TOKENS)
END_OF_MESSAGE = "<|end|>"
"""This ends Phi's turn too, but gpt-oss may follow it with another message."""

_NAME = r"""(?P<name>[^\s<>\[\]{}()"':`]{1,128}+)"""
_KEY = r"""([^<>"\n]{1,256}+)"""
_PYTHON_CALL = r"(?P<name>[A-Za-z_][A-Za-z0-9_.-]{0,127}+)\("
_NEXT_PLAIN_CALL = rf"[,;]?\s*+(?=(?:\[\s*+)?(?:\{{|{_PYTHON_CALL}))"
FENCE = r"(`{3,}+)(?:[\w+-]++(?![(.]))?"
_ARGUMENTS = ("arguments", "parameters", "args", "params")


def read_plain(cursor: Cursor, _name: str = "") -> list[Written]:
    """Read calls that hold their own names: envelopes or Python, bare or in a fence."""
    fence = cursor.take(FENCE)
    calls = _plain_item(cursor, 0)
    while cursor.take(_NEXT_PLAIN_CALL):
        calls += _plain_item(cursor, 0)
    cursor.take(";")
    if fence:
        cursor.need("`{3,}+")
    return calls


def _plain_item(cursor: Cursor, depth: int) -> list[Written]:
    python_call = cursor.take(_PYTHON_CALL)
    if python_call:
        keywords = cursor.entries("=", r"\)", lambda _: read_literal(cursor, 2))
        return [Written(python_call["name"], keywords)]
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if cursor.take(r"\{"):
        return _envelope(cursor, depth)
    cursor.need(r"\[(?![A-Z_/]++\])")  # A list, and not a tag such as [THINK].
    calls = []
    for _ in cursor.items(r"\]"):
        calls += _plain_item(cursor, depth + 1)
    return calls


def _envelope(cursor: Cursor, depth: int) -> list[Written]:
    """Read an object with a name and arguments, or one that only wraps such objects."""

    def read(key: str) -> Any:
        if key in ("tool_calls", "function") and cursor.peek(r"[\[{]"):
            return _plain_item(cursor, depth + 1)
        if key not in (*_ARGUMENTS, "name", "function", "id", "type", "thought"):
            raise cursor.failure()  # It may be an argument, which must not be lost.
        return _as_written(cursor) if key in _ARGUMENTS else read_literal(cursor)

    parts = cursor.entries(":", "}", read)
    names = [parts[key] for key in ("name", "function", "tool_calls") if key in parts]
    id = parts["id"] if isinstance(parts.get("id"), str) else None
    match names, [parts[key] for key in _ARGUMENTS if key in parts]:
        case [[call]], [] if "function" in parts and id:
            return [call._replace(id=id)]
        case [list(calls)], [] if "name" not in parts:
            return calls
        case [str(name)], [arguments]:
            return [Written(name, arguments, id=id)]
        case [str(name)], [] if len(parts) == 1:
            return [Written(name)]
    raise ValueError('it needs one "name" and its "arguments"')


def _as_written(cursor: Cursor) -> str:
    """Pass over a value, and give its text. Whether to repair that is up to the tool."""
    start = cursor.position
    read_literal(cursor)
    return cursor.text[start : cursor.position].lstrip()


def _json(cursor: Cursor, name: str) -> list[Written]:
    fence = cursor.take(FENCE)
    call = Written(name, _as_written(cursor))
    if fence:
        cursor.take("`++")
    return [call]


def _literal(cursor: Cursor, name: str) -> list[Written]:
    return [Written(name, read_literal(cursor))]


class Row(NamedTuple):
    """One way to write a marked call."""

    mark: str
    """The literal that opens it."""
    head: str
    """A pattern for what follows, up to the arguments. It may have the groups `name` and `id`."""
    read_body: Callable[[Cursor, str], list[Written]]


def _tagged(mark: str, head: str, key: str, closing: str, end: str) -> Row:
    """Make the row of a format with bare values, from the patterns of its tags.

    A value ends at a `closing` before the next `key` or the call's `end`, unless that belongs to a
    call that the value quotes.
    """
    quoted_call = rf"(?P<call>{re.escape(mark)}{head}\s*+{key})"
    stops = re.compile(rf"{quoted_call}|{closing}(?=\s*+(?:{key}|(?P<end>{end})))")

    def read_value(cursor: Cursor) -> str:
        start, quoted_calls = cursor.position, 0
        for stop in stops.finditer(cursor.text, start):
            if stop["call"]:
                quoted_calls += 1
            elif not quoted_calls:
                cursor.position = stop.end()
                return cursor.text[start : stop.start()]
            elif stop["end"]:
                quoted_calls -= 1
        cursor.position = len(cursor.text)
        raise cursor.failure()

    def has_stray_closing(cursor: Cursor) -> bool:
        """Tell whether a value ends after this call, before another call has begun."""
        stop = stops.search(cursor.text, cursor.position)
        return stop is not None and not stop["call"]

    def read_body(cursor: Cursor, name: str) -> list[Written]:
        pairs = []
        while not cursor.take(end):
            tag, value = cursor.need(key), read_value(cursor)
            is_text = tag[0].endswith('string="true">')
            pairs.append((tag[1], value if is_text else Bare(value)))
        values = dict(pairs)
        has_repeated_key = len(values) < len(pairs)
        if has_repeated_key or (values and has_stray_closing(cursor)):
            cursor.position = len(cursor.text)  # All that follows may be part of a value.
            return [Written(name, problem="a value holds tags, so it is not clear where it ends")]
        return [Written(name, values)]

    return Row(mark, head, read_body)


def _invoke(prefix: str) -> Row:
    key = rf'<{prefix}parameter name="{_KEY}"(?: string="(?:true|false)")?>'
    return _tagged(
        f'<{prefix}invoke name="', f'{_NAME}">', key, f"</{prefix}parameter>", f"</{prefix}invoke>"
    )


_HARMONY = rf"{_NAME}(?:[\w ]|<\|channel\|>|<\|constrain\|>){{0,60}}+<\|message\|>"
RECIPIENT = "to=functions."
"""How gpt-oss begins a call at the start of its turn. Elsewhere these are just words."""
_MISTRAL = "[TOOL_CALLS]"
_KIMI = rf"\s*+(?P<id>{_NAME}(?::\d++)?)\s*+<\|tool_call_argument_begin\|>"

AMBIGUOUS_MARKS = ("<tools>", "<function>", "<function-call>", "functools")
"""Those of Qwen2.5-Coder and Phi-4-mini. They are also words, or stand around definitions."""
BEFORE_ENVELOPE = r"(?:`{1,8}+\w{0,8}+)?[\s\[]{0,64}+"
CALL_FOLLOWS = (
    rf"{BEFORE_ENVELOPE}\{{"
    r"""(?:(?!["'](?:description|parameters|properties)["'])[^}<]){0,200}?"""
    r"""(?:["']arguments["']|\Z)"""
)
"""What makes one of them a mark: "arguments" or a cut-off, before any key of a definition."""

FORMATS = (
    # Functionary and Llama 3.1, then Qwen3-Coder, Qwen 3.5 and Nemotron 3
    Row("<function=", rf"{_NAME}>(?=\s*+\{{)", _json),
    _tagged(
        "<function=", f"{_NAME}>", rf"<parameter={_KEY}>\n?", r"\n?</parameter>", "</function>"
    ),
    # GLM
    _tagged(
        "<tool_call>",
        rf"\s*+{_NAME}(?=\s*+<)",
        rf"<arg_key>{_KEY}</arg_key>\s*+<arg_value>",
        "</arg_value>",
        "</tool_call>",
    ),
    # MiniMax M2, then DeepSeek V3.2 and V4, then V4.1
    _invoke(""),
    _invoke("｜DSML｜"),
    _invoke("｜DSML｜ "),
    # DeepSeek V3 and R1, then V3.1
    Row("<｜tool▁call▁begin｜>", f"function<｜tool▁sep｜>{_NAME}", _json),
    Row("<｜tool▁call▁begin｜>", f"{_NAME}<｜tool▁sep｜>", _json),
    # Kimi K2
    Row("<|tool_call_begin|>", _KIMI, _json),
    # gpt-oss
    Row(RECIPIENT, _HARMONY, _json),
    Row("<|start|>assistant to=", _HARMONY, _json),
    Row("<|channel|>", rf"\w++ to={_HARMONY}", _json),
    # Gemma 4
    Row("<|tool_call>", rf"call:{_NAME}(?=\{{)", _literal),
    # Later Mistral and Devstral, then Mistral up to Nemo
    Row(_MISTRAL, rf"\s*+{_NAME}(?:\[CALL_ID\](?P<id>[\w-]*+))?(?:\[ARGS\]|(?=\s*+\{{))", _json),
    Row(_MISTRAL, "", read_plain),
    # Hermes, Qwen, Granite 4 and SmolLM, then Granite 20B, Llama 3 and LFM2
    Row("<tool_call>", r"(?!\s*+<function=)", read_plain),
    Row("<function_call>", "", read_plain),
    Row("<|python_tag|>", "", read_plain),
    Row("<|tool_call_start|>", "", read_plain),
    # Llama 4, then Granite 3 and Phi-4-mini
    Row("<|python_start|>", "", read_plain),
    Row("<|tool_call|>", "", read_plain),
    Row("<|tool_calls|>", "", read_plain),
    *(Row(mark, "", read_plain) for mark in AMBIGUOUS_MARKS),
)
"""The first row whose mark and head match is the one."""

WRAPPERS = {
    "<tool_call>": "</tool_call>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<｜DSML｜function_calls>": "</｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>": "</｜DSML｜tool_calls>",
    "<｜DSML｜ calls>": "</｜DSML｜ calls>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",
}
"""The tags that may stand around one or more calls."""
CLOSING_TAGS = (
    *WRAPPERS.values(),
    "</function>",
    "</function_call>",
    "</invoke>",
    "</｜DSML｜invoke>",
    "</｜DSML｜ invoke>",
    "<｜tool▁call▁end｜>",
    "<|tool_call_end|>",
    "<|call|>",
    "<tool_call|>",
    "<|python_end|>",
    "<|/tool_call|>",
    "<|/tool_calls|>",
    "</tools>",
    "</function-call>",
)
MARKS = {*WRAPPERS, *(row.mark for row in FORMATS)} - {RECIPIENT}

_WRAPPER, _CLOSING_TAG = any_of(WRAPPERS), any_of(CLOSING_TAGS)
_HEADS = [(rf"(?:{_WRAPPER}\s*+)?{re.escape(row.mark)}{row.head}", row) for row in FORMATS]
# It passes over strings, as they may hold any tag. The call may be a draft in reasoning.
_REST_OF_CALL = rf"""(?:"(?:[^"\\]++|\\.?)*+"?|(?!{_CLOSING_TAG}|{END_TOKEN}|</think>).)*+"""
_ID = re.compile(r"[\w.:-]{1,160}")
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")
_LAST_MESSAGE_ENDS = rf"{re.escape(END_OF_MESSAGE)}(?!\s*+<\|(?:start|channel)\|>)"
_END_OF_TURN = rf"(?:{re.escape(END_OF_MESSAGE)}\s*+)?\Z|(?={END_TOKEN}|{_LAST_MESSAGE_ENDS})"
_NAME_IN_ENVELOPE = re.compile(r"""["']name["']:\s*["']([\w.-]+)["']""")


def read_marked(cursor: Cursor) -> list[Written]:
    """Read the calls of the mark at `cursor`. What cannot be read is one call with a problem."""
    start, name, id = cursor.position, "", None
    try:
        head, row = _head(cursor)
        groups = head.groupdict()
        name, id = groups.get("name", ""), groups.get("id")
        calls = row.read_body(cursor, name)
        if cursor.text[cursor.position - 1] != ">" and cursor.peek(r"[,:}\])]"):
            raise cursor.failure()  # Its brackets have closed too early.
    except ValueError as error:
        problem = "it is cut off before its end" if cursor.peek(UNFINISHED) else str(error)
        cursor.take(_REST_OF_CALL)
        named = _NAME_IN_ENVELOPE.search(cursor.text, start, cursor.position)
        if named and not name:
            name = named[1]
        calls = [Written(name, problem=problem)]
    cursor.take(rf"{_CLOSING_TAG}(?:\s*+{_CLOSING_TAG})*+")
    cursor.take(r"<(?:/?｜DSML｜ )?[^\s>]*+\Z")  # A closing tag that is cut off.
    legal = _MISTRAL_ID if cursor.text.startswith(_MISTRAL, start) else _ID
    return [_with_id(call, call.id or id, legal) for call in calls]


def _with_id(call: Written, id: str | None, legal: re.Pattern[str]) -> Written:
    """Give `call` the id that the model wrote, unless a chat template could not take that."""
    if id is None:
        return call
    return call._replace(id=id if legal.fullmatch(id) else None)


def _head(cursor: Cursor) -> tuple[re.Match[str], Row]:
    for pattern, row in _HEADS:
        head = cursor.take(pattern)
        if head:
            return head, row
    cursor.take(any_of(MARKS))
    raise cursor.failure()


def read_unmarked(cursor: Cursor) -> list[Written]:
    """Read calls without a mark, if they are all the rest of the turn."""
    with contextlib.suppress(ValueError):
        calls = read_plain(cursor)
        is_all = cursor.take(_END_OF_TURN)
        if is_all and all(call.arguments is not None for call in calls):
            return [_with_id(call, call.id, _ID) for call in calls]
    return []

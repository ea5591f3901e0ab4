"""Fuzz the parse stage and the reader of calls in text: install atheris, then run this with
`-max_total_time=300`.

Python's own parsers are the oracle: what they read as an object must arrive as they read it. A
model's text must give the same turn whole and a character at a time.
"""

import ast
import datetime
import json
import sys
import warnings
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import atheris

with atheris.instrument_imports(include=["fntools"]):
    import fntools._parse.slow_path
    import fntools.providers.text._calls  # noqa: F401
    from fntools import FunctionTool, InvalidArguments, ToolRegistry, UnknownTool, tool
    from fntools.providers.text._formats import CLOSING_TAGS, MARKS


@dataclass
class Node:
    a: "list[Node] | Decimal | None" = None
    b: Literal["x", 1] | datetime.datetime = 1


def typed(
    a: int = 0, b: Node | list[float] | None = None, c: dict[int, Any] | bool = False
) -> None: ...


PLAIN = FunctionTool.new("plain", "", {}, lambda data: data)
OTHERS = [
    tool(typed),
    FunctionTool.text("text", "", str),
    FunctionTool.new("given", "", tool(typed).parameters, len),
]
PIECES = [
    *"{}[]\"',:\\ \n-.0e",
    '"a":',
    "'b':",
    '"c":',
    '"arguments":',
    '"input":',
    "1",
    "None",
    "true",
    "NaN",
]
PIECES += ["```", "\\u", "\\x", "\\U0001", "d800", "\ufeff", '"2030-01-02"', '{"a":', '"x"']
TOOLS = ToolRegistry([PLAIN, *OTHERS])
MARKUP = [
    *sorted(MARKS),
    *CLOSING_TAGS,
    *"{}[]()\"',:=> \n`~1a",
    *("plain", "typed", "text", "plain(", '{"name": "plain", "arguments": ', '{"a": 1}', "```"),
    *("<parameter=a>", "</parameter>", '<parameter name="b">', "[ARGS]", "call:", '<|"|>'),
    *("<arg_key>a</arg_key><arg_value>", "</arg_value>", "to=functions.", "<|message|>"),
    *("<think>", "</think>", "analysis", "final", "<|end|>", "<|im_end|>", "</s>"),
    *("[e~[", "<s>", "<|start|>assistant", "\n```", "~~~", "- ", '"description": ', '"id": "a", '),
]


def reading(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def check(data: bytes) -> None:
    check_arguments(data)
    check_text("".join(MARKUP[byte % len(MARKUP)] for byte in data[:24]))
    check_python("".join(PIECES[byte % len(PIECES)] for byte in data))
    check_python(data.decode("utf-8", "surrogateescape"))


def check_text(text: str) -> None:
    check_end_of_turn(text)
    shown: list[str] = []
    whole = TOOLS.respond(text, "text")
    streamed = TOOLS.respond(iter(text), "text", on_text=shown.append)
    assert [each.text for each in streamed.results] == [each.text for each in whole.results], text
    assert all(isinstance(r.error, InvalidArguments | UnknownTool | None) for r in whole.results)
    assert streamed.text == whole.text, text
    # A stream cannot take back what turns out to be reasoning, or part of a value.
    if "</think>" not in text and not any("not clear" in each.text for each in whole.results):
        assert "".join(shown) == whole.text, text


def check_end_of_turn(text: str) -> None:
    """After an end token that stands first, nothing counts."""
    turn = TOOLS.respond(f"Hi.<|im_end|>{text}", "text")
    assert (turn.results, turn.text) == ([], "Hi."), text


def check_python(value: str) -> None:
    turn = TOOLS.respond(f"plain(a={value})", "text")
    json.dumps(turn.messages, ensure_ascii=False).encode()
    if len(turn.results) == 1 and not turn.results[0].is_error and "\r" not in value:
        # Python has no `true`, and reads 1,2 as a tuple.
        expected = reading(f"({value} ,)")
        if isinstance(expected, tuple) and len(expected) == 1:
            assert turn.results[0].value == json.loads(json.dumps({"a": expected[0]})), value


def check_arguments(data: bytes) -> None:
    for text in (
        data.decode("utf-8", "surrogateescape"),
        "".join(PIECES[byte % len(PIECES)] for byte in data),
    ):
        for each in (*OTHERS, PLAIN):
            result = each.call(text)
            assert result.error is None or isinstance(result.error, InvalidArguments), text
            assert not result.is_error or len(result.text.encode().decode()) < 4000, text
        if not result.is_error and isinstance(expected := reading(text), dict):
            assert json.dumps(result.value) == json.dumps(expected), text
            assert PLAIN.call(text.rstrip()[:-1]).is_error, text


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()

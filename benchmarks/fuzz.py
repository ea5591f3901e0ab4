"""Fuzz the parse stage: install atheris, then run this with `-max_total_time=300`.

Python's own parsers are the oracle: what they read as an object must arrive as they read it.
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
    import fntools._parse.slow_path  # noqa: F401
    from fntools import FunctionTool, InvalidArguments, tool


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


def reading(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def check(data: bytes) -> None:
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

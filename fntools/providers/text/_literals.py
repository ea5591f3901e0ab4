"""A cursor over a model's text, and the literals in it: JSON's, Python's and Gemma's.

Nothing is evaluated. A token that is cut off takes the rest of the text, so reading a text that
ends too early always fails at its end.
"""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from fntools._parse.input import MAX_DEPTH, TOO_DEEP
from fntools._support.json_data import Number

GEMMA_QUOTE = '<|"|>'

_QUOTE = re.escape(GEMMA_QUOTE)
# Gemma escapes nothing. Its text ends at a quote before a comma or a bracket, unless that quote
# closes one that was opened within the text.
_LAST_QUOTE = rf"{_QUOTE}\s*+[,:}}\]]"
_INNER_TEXT = rf"[:,\[](?!{_LAST_QUOTE}){_QUOTE}.*?(?:{_QUOTE}|\Z)"
_GEMMA_TEXT = rf"{_QUOTE}(?P<exact>(?:[^<:,\[]++|{_INNER_TEXT}|(?!{_LAST_QUOTE}).)*+)(?:{_QUOTE})?"
_QUOTED_TEXT = (
    r"""(?P<raw>r?)(?P<quote>"{3}|'{3}|"|')"""
    r"""(?P<escaped>(?:[^"'\\]++|\\.?|(?!(?P=quote)).)*+)(?P=quote)?"""
)
_TOKEN = rf"{_GEMMA_TEXT}|{_QUOTED_TEXT}|(?P<bracket>[\[({{])|(?P<word>[\w.+-]++)"
_KEY = rf"""{_GEMMA_TEXT}|{_QUOTED_TEXT}|(?P<word>[^:=,<"'()\[\]{{}}\n]++)"""
UNFINISHED = r"[\s,;\[]*+<?[A-Za-z0-9_.=-]{0,128}+\Z"
"""The end of a text, before it is clear what comes next."""

_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_JSON_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*+)(?=[.eE])(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?")
_ESCAPE = re.compile(r"""(\\(?:[\n\\'"abfnrtv]|[0-3][0-7]{2}|[0-7]{1,2}(?![0-7])|[xuUN]))|\\""")


@functools.cache
def _after_space(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*+(?:{pattern})", re.DOTALL)


class Cursor(msgspec.Struct):
    """A place in a text. Its patterns skip white space first. It fails with `ValueError`."""

    text: str
    position: int = 0

    def peek(self, pattern: str) -> re.Match[str] | None:
        return _after_space(pattern).match(self.text, self.position)

    def take(self, pattern: str) -> re.Match[str] | None:
        found = self.peek(pattern)
        if found:
            self.position = found.end()
        return found

    def need(self, pattern: str) -> re.Match[str]:
        found = self.take(pattern)
        if found is None:
            raise self.failure()
        return found

    def failure(self) -> ValueError:
        near = json.dumps(self.text[max(self.position - 30, 0) : self.position + 30])
        # A chat template would take a tag in the message for its own.
        return ValueError("it cannot be read near " + near.replace("<", r"\u003c") + ".")

    def items(self, closing: str) -> Iterator[None]:
        """Stop before each item of a list, for the caller to read it, and then pass `closing`."""
        while not self.take(closing):
            yield
            self.need(rf",(?:\s*+#[^\n]*+)*+|(?={closing})")  # A comment may follow a comma.

    def entries(self, separator: str, closing: str, read: Callable[[str], Any]) -> dict[str, Any]:
        """Read keys, and their values with `read(key)`. A key that is repeated is refused."""
        found = {}
        for _ in self.items(closing):
            token = self.need(_KEY)
            key = token["word"].rstrip() if token["word"] else _text(token)
            if key in found or not self.take(separator):
                raise self.failure()
            found[key] = read(key)
        return found


def read_literal(cursor: Cursor, depth: int = 1) -> Any:
    """Read one value as JSON data. `depth` is its level in the arguments."""
    token = cursor.need(_TOKEN)
    if token["word"]:
        return _scalar(token["word"], cursor)
    bracket = token["bracket"]
    if not bracket:
        return _text(token)
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if bracket == "{":
        return cursor.entries(":", "}", lambda _: read_literal(cursor, depth + 1))
    closing = r"\]" if bracket == "[" else r"\)"
    items = []
    for _ in cursor.items(closing):
        items.append(read_literal(cursor, depth + 1))
        if bracket == "(" and len(items) == 1 and cursor.take(closing):  # With no comma, no tuple.
            return items[0]
    return items


def _scalar(word: str, cursor: Cursor) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if _JSON_FLOAT.fullmatch(word):
        return Number(word)
    with contextlib.suppress(ValueError):
        return Number(repr(float(word))) if "." in word else int(word, 0)
    raise cursor.failure()


def _text(token: re.Match[str]) -> str:
    """Give the text of a string as Python reads it: an escape that it does not know stays."""
    if token["exact"] is not None or token["raw"]:
        return token["exact"] or token["escaped"] or ""
    if token["escaped"].isascii() and "\\" not in token["escaped"]:
        return token["escaped"]
    known = _ESCAPE.sub(lambda escape: escape[1] or r"\\", token["escaped"])
    text = known.encode("latin-1", "backslashreplace").decode("unicode_escape")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # Joins pairs.

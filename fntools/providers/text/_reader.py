"""The one reader, which splits a model's text into what is visible, reasoning and calls."""

import contextlib
import io
import re
from collections.abc import Callable
from typing import Literal, TypeAlias

from fntools._records import Event
from fntools.providers.text._formats import (
    CLOSING_TAGS,
    FENCE,
    MARKS,
    RECIPIENT,
    Written,
    any_of,
    read_marked,
    read_unmarked,
)
from fntools.providers.text._literals import GEMMA_QUOTE, UNFINISHED, Cursor

Kind: TypeAlias = Literal["text", "reasoning"]

_REASONING = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|channel|>commentary<|message|>": "<|end|>",
}
_END_TOKENS = {
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|endoftext|>", "</s>"),
    *("<|return|>", "<|observation|>", "<|tool_response>", "<turn|>"),
    "<｜end▁of▁sentence｜>",  # noqa: RUF001
}
_DROPPED = {
    *_END_TOKENS - {"</s>"},  # Before the end, that one is HTML.
    *("<|start|>assistant", "<|end|>", "<|channel|>final<|message|>"),
    "<|channel|>final <|constrain|>json<|message|>",
}
_TAGS = {*MARKS, *_REASONING, *_REASONING.values(), *_DROPPED}
_TAG_BEGINNINGS = {
    tag[:length]
    for tag in (*_TAGS, *_END_TOKENS, *CLOSING_TAGS, GEMMA_QUOTE)
    for length in range(1, len(tag))
}

_FENCE_LINE = r"(?<=\n)(?:`{3,}+|~{3,}+)[^`\n]*+|(?:`{3,}+|(?<!\S)~{3,}+)[\w+#.-]*+[ \t\r]*+"
_MARKUP = re.compile(
    rf"(?=[<\[`~])(?:(?P<unsure>{_FENCE_LINE})\Z|(?P<fence>{_FENCE_LINE})(?=\n)"
    rf"|(?P<code>`++)|(?P<tag>{any_of(_TAGS)}))"
)
_FIRST_TAG = f"(?=({any_of((*_TAGS, RECIPIENT))}))"
_ENDING = re.compile(rf"(?:{any_of(_END_TOKENS)}\s*+)++\Z")
_TAG_OR_RUN = re.compile(r"[<\[]|(?P<run>(?:`++|~++)\Z)")
_WINDOW = 256
"""How far from the end of a text the beginning of a tag, or its end tokens, are looked for."""
_GROWTH = 8
"""What is held back is read again when it has grown by one part in this many, for linear time."""


class _Unsure(Exception):
    """It takes more text to tell what comes next."""


class Reader:
    """Reads a text in pieces, and gives each part as soon as it is clear what it is."""

    def __init__(self, find_tool: Callable[[str], object]) -> None:
        self.calls: list[Written] = []
        self.kind: Kind = "text"
        """What is being read now."""
        self._until = _MARKUP
        """What ends that. In code and in reasoning it is only their own end, so no call counts."""
        self._find_tool = find_tool
        self._held = "\n"
        """The last character that was read, and then what could not be decided."""
        self._added = io.StringIO(newline="")
        self._is_blank = True
        """Whether nothing is visible yet."""
        self._may_restart = True
        """The visible text starts anew only once, since each start may look ahead to the end."""
        self._has_markup = False

    def add(self, piece: str, *, is_last: bool = False) -> list[Event]:
        """Take the next piece. Gives the reasoning and then the text that are now sure, if any."""
        self._added.write(piece)
        if not is_last and self._added.tell() * _GROWTH < len(self._held) - _WINDOW:
            return []
        text = self._held + self._added.getvalue()
        self._added = io.StringIO(newline="")
        self._sure: dict[Kind, list[str]] = {"reasoning": [], "text": []}
        cursor = Cursor(text[: _sure_length(text, is_last)], 1)
        with contextlib.suppress(_Unsure):
            while cursor.position < len(cursor.text):
                self._read_on(cursor, is_last)
        self._held = text[cursor.position - 1 :]
        return [Event(kind, "".join(parts)) for kind, parts in self._sure.items()]

    def _read_on(self, cursor: Cursor, is_last: bool) -> None:
        if self._is_blank and self._until is _MARKUP:
            if first := cursor.take(_FIRST_TAG):
                return self._read_tag(first[1], cursor, is_last)
            self._read_unmarked(cursor, is_last)
        found = self._until.search(cursor.text, cursor.position)
        if found is None:
            return self._show(cursor, len(cursor.text))
        self._show(cursor, found.start())
        if found.lastgroup == "tag":
            return self._read_tag(found[0], cursor, is_last)
        if found.lastgroup == "unsure" and not is_last:
            raise _Unsure
        self._until = _end_of_code(found) if found.lastgroup in ("fence", "code") else _MARKUP
        return self._show(cursor, found.end())

    def _read_unmarked(self, cursor: Cursor, is_last: bool) -> None:
        calls, end = _look_ahead(read_unmarked, cursor, is_last)
        if calls and not self.calls and all(self._find_tool(call.name) for call in calls):
            self.calls, cursor.position = calls, end
        elif not cursor.peek(FENCE):  # It is text, and a mark in one of its strings is quoted.
            self._show(cursor, end)

    def _read_tag(self, tag: str, cursor: Cursor, is_last: bool) -> None:
        end = cursor.position + len(tag)
        if tag in MARKS or tag == RECIPIENT:
            calls, end = _look_ahead(read_marked, cursor, is_last)
            self.calls += calls
        elif tag in _REASONING:
            self.kind, self._until = (
                "reasoning",
                re.compile(f"(?P<tag>{re.escape(_REASONING[tag])})"),
            )
        elif self.kind == "reasoning":
            self.kind, self._until = "text", _MARKUP
        elif tag not in _DROPPED:  # The prompt has opened the reasoning that ends here.
            self._sure["reasoning"] += self._sure["text"]
            self._sure["text"], self.calls = [], []
            self._is_blank, self._may_restart = self._is_blank or self._may_restart, False
        cursor.position, self._has_markup = end, True

    def _show(self, cursor: Cursor, end: int) -> None:
        """Give out the text from `cursor` up to `end`, and move there."""
        piece, cursor.position = cursor.text[cursor.position : end], end
        if self.kind == "text" and self._is_blank:
            piece = piece.lstrip() if self._has_markup else piece
            self._is_blank = not piece.strip()
        self._sure[self.kind].append(piece)


def _look_ahead(
    read: Callable[[Cursor], list[Written]], cursor: Cursor, is_last: bool
) -> tuple[list[Written], int]:
    """Give the calls that `read` finds, and where it stops, unless more text could change that."""
    ahead = Cursor(cursor.text, cursor.position)
    calls = read(ahead)
    if ahead.peek(UNFINISHED) and not is_last:
        raise _Unsure
    return calls, ahead.position


def _sure_length(text: str, is_last: bool) -> int:
    """Give the length of `text` without its end tokens, or what may be the beginning of a tag."""
    found = () if is_last else _TAG_OR_RUN.finditer(text, max(len(text) - _WINDOW, 1))
    unsure = (m.start() for m in found if m["run"] or text[m.start() :] in _TAG_BEGINNINGS)
    end = next(unsure, len(text))
    while ending := _ENDING.search(text, max(end - _WINDOW, 1), end):
        end = ending.start()
    return end


def _end_of_code(opening: re.Match[str]) -> re.Pattern[str]:
    """A fence ends at a line with as long a run. Inline code ends with its line at the latest."""
    if opening["code"]:
        return re.compile(rf"(?<!`){opening[0]}(?!`)|(?=\n)")
    run = re.split("[^`~]", opening[0])[0]
    return re.compile(rf"(?P<unsure>\n[ \t\r`~]*+\Z)|\n[ \t]*+{run}++(?=[ \t\r]*+[\n<\[])")

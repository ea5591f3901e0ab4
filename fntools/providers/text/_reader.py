"""The one reader, which splits a model's text into what is visible, reasoning and calls."""

import contextlib
import io
import re
from collections.abc import Callable
from typing import Literal, TypeAlias

from fntools._records import Event
from fntools.providers.text._code import Code, opened_by, starts_line
from fntools.providers.text._formats import (
    AMBIGUOUS_MARKS,
    BEFORE_ENVELOPE,
    CALL_FOLLOWS,
    CLOSING_TAGS,
    END_OF_MESSAGE,
    END_TOKEN,
    END_TOKENS,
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
    "<|channel|>analysis<|message|>": END_OF_MESSAGE,
    "<|channel|>commentary<|message|>": END_OF_MESSAGE,
}
_DROPPED = {
    "<|start|>assistant",
    END_OF_MESSAGE,
    "<|channel|>final<|message|>",
    "<|channel|>final <|constrain|>json<|message|>",
}
_NEXT_MESSAGE = any_of(("<|start|>assistant", "<|channel|>"))
_ENDS_OF_REASONING = set(_REASONING.values()) - _DROPPED
_STRIKES = ("<s>", "<s ")
"""After one of these, `</s>` is HTML and no end token."""
_SURE_END_TOKENS = END_TOKENS - {"</s>"}
_TAGS = {*MARKS, *_REASONING, *_ENDS_OF_REASONING, *_DROPPED, *END_TOKENS, *_STRIKES}
_TAG_BEGINNINGS = {
    tag[:length] for tag in (*_TAGS, *CLOSING_TAGS, GEMMA_QUOTE) for length in range(1, len(tag))
}

# Each alternative starts with a literal, so that the search can skip quickly over plain text.
_MARKUP = re.compile("|".join(["``*+", "~~*+", *map(re.escape, sorted(_TAGS, reverse=True))]))
_FIRST_TAG = f"({any_of((*_TAGS, RECIPIENT))})"
_SURE_END_TOKEN = re.compile(any_of(_SURE_END_TOKENS))
_END_OF_TURN_OR_REASONING = re.compile(any_of(_SURE_END_TOKENS | _ENDS_OF_REASONING))
# An opening tag in a sentence is only spoken of.
_REASONING_TAG = re.compile(rf"""(?<![ `"']){any_of(_REASONING)}|{any_of(_ENDS_OF_REASONING)}""")
_IN_A_WORD = re.compile(r"\B")
_ENDING = re.compile(rf"{END_TOKEN}(?:\s*+{END_TOKEN})*+\s*+\Z")
_TAG_OR_RUN = re.compile(rf"{END_TOKEN}|[<\[]|\bf|(?P<run>(?:`++|~++)\Z)")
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
        self._find_tool = find_tool
        self._held = "\n"
        """The last character that was read, and then what could not be decided."""
        self._added = io.StringIO(newline="")
        self._code: Code | None = None
        """The code that is being read. No call counts in it."""
        self._end_of_reasoning = ""
        self._is_blank = True
        """Whether nothing is visible yet."""
        self._has_markup = False
        self._has_reasoned = False
        self._has_strike = False
        self._has_ended = False
        self._known_to_close: set[bool] = set()
        """By `is_fence`, the kinds of code that were found to close. Each look reads far ahead."""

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
        last = "\n" if starts_line(text, cursor.position) else text[cursor.position - 1]
        self._held = last + text[cursor.position :]
        return [Event(kind, "".join(parts)) for kind, parts in self._sure.items()]

    def _read_on(self, cursor: Cursor, is_last: bool) -> None:
        if self._has_ended:
            self._read_past_end(cursor)
        elif self.kind == "reasoning":
            self._read_reasoning(cursor)
        elif self._code is not None:
            self._read_code(self._code, cursor, is_last)
        else:
            self._read_prose(cursor, is_last)

    def _read_past_end(self, cursor: Cursor) -> None:
        """Drop what follows the turn. A lone end of reasoning shows that it ended in reasoning."""
        tag = _REASONING_TAG.search(cursor.text, cursor.position)
        if tag and not self._has_reasoned:
            self._has_reasoned = True
            if tag[0] in _ENDS_OF_REASONING:
                self._take_for_reasoning(cursor)
                self.kind = "reasoning"
        cursor.position = len(cursor.text)

    def _take_for_reasoning(self, cursor: Cursor) -> None:
        """Take back the text and calls so far, as they were in reasoning that the prompt opened."""
        if self.calls or not self._is_blank:
            self._sure = {"reasoning": [cursor.text[1 : cursor.position]], "text": []}
            self.calls, self._is_blank = [], True

    def _read_reasoning(self, cursor: Cursor) -> None:
        text = cursor.text
        closing = text.find(self._end_of_reasoning, cursor.position)
        end = len(text) if closing < 0 else closing
        token = _end_token_in(text, cursor.position, end)
        if token:
            self._show(cursor, token.start())
            self._has_ended = True
            return
        self._show(cursor, end)
        if closing >= 0:
            is_first_end = not self._has_reasoned and self._end_of_reasoning in _ENDS_OF_REASONING
            if is_first_end and self.calls:  # They are drafts if the opening tag was spoken of.
                self._take_for_reasoning(cursor)
            cursor.position += len(self._end_of_reasoning)
            self.kind, self._has_reasoned = "text", True

    def _read_code(self, code: Code, cursor: Cursor, is_last: bool) -> None:
        """Pass over code. If it is never closed, the end of the reasoning or the turn ends it."""
        text = cursor.text
        closing = code.find_end(text, cursor.position)
        end = closing.start() if closing else len(text)
        tag = self._ending_before(end, cursor)
        if tag:
            self._show(cursor, tag.start())
        if tag and self._is_unclosed(code, tag, closing, is_last):
            self._code = None
        elif closing is None:
            self._show(cursor, end)
        elif closing.lastgroup == "unsure" and not is_last:
            self._show(cursor, end)
            raise _Unsure
        else:
            self._show(cursor, closing.end())
            self._code = None

    def _ending_before(self, end: int, cursor: Cursor) -> re.Match[str] | None:
        """Find the end of the turn, or of reasoning that the prompt may have opened."""
        endings = _SURE_END_TOKEN if self._has_reasoned else _END_OF_TURN_OR_REASONING
        return endings.search(cursor.text, cursor.position, end)

    def _is_unclosed(
        self, code: Code, tag: re.Match[str], closing: re.Match[str] | None, is_last: bool
    ) -> bool:
        """Tell whether `code` is never closed, though `closing` may seem to come after `tag`."""
        if closing and not code.is_fence:
            if closing[0] != code.run:  # Only its line has ended.
                return True
            if closing.start() == tag.end():
                return False
        if not is_last:
            raise _Unsure
        if closing is None:
            return True
        if code.is_fence in self._known_to_close:
            return False
        if code.is_left_open(tag.string, tag.end()):
            return True
        self._known_to_close.add(code.is_fence)
        return False

    def _read_prose(self, cursor: Cursor, is_last: bool) -> None:
        if self._is_blank:
            first = cursor.peek(_FIRST_TAG)
            if first and self._is_markup(first[1], first, is_last):
                cursor.position = first.start(1)
                self._read_tag(first[1], cursor, is_last)
                return
            self._read_unmarked(cursor, is_last)
        found = _MARKUP.search(cursor.text, cursor.position)
        self._show(cursor, found.start() if found else len(cursor.text))
        if found is None:
            return
        if found[0] not in _TAGS:
            self._open_code(found, cursor, is_last)
        elif self._is_markup(found[0], found, is_last):
            self._read_tag(found[0], cursor, is_last)
        else:
            self._has_strike = self._has_strike or found[0] in _STRIKES
            self._show(cursor, found.end())

    def _open_code(self, run: re.Match[str], cursor: Cursor, is_last: bool) -> None:
        code = opened_by(run)
        end = code.start if code else run.end()
        if code and code.is_fence and end == len(cursor.text) and not is_last:
            raise _Unsure  # Its line may go on.
        self._code = code
        self._show(cursor, end)

    def _is_markup(self, tag: str, found: re.Match[str], is_last: bool) -> bool:
        """Tell whether `tag` means something where it was `found`, or is only text."""
        if tag in AMBIGUOUS_MARKS:
            return _opens_a_call(tag, Cursor(found.string, found.end()), is_last)
        if tag == "</s>":
            return not self._has_strike
        return tag not in _STRIKES

    def _read_unmarked(self, cursor: Cursor, is_last: bool) -> None:
        calls, end = self._look_ahead(read_unmarked, cursor, is_last)
        if calls and not self.calls and all(self._find_tool(call.name) for call in calls):
            self.calls, cursor.position = calls, end
        elif not cursor.peek(FENCE):  # It is text, and a mark in one of its strings is quoted.
            self._show(cursor, end)

    def _read_tag(self, tag: str, cursor: Cursor, is_last: bool) -> None:
        end = cursor.position + len(tag)
        if tag in MARKS or tag == RECIPIENT:
            calls, end = self._look_ahead(read_marked, cursor, is_last)
            self.calls += calls
        elif tag in _REASONING:
            self.kind, self._end_of_reasoning = "reasoning", _REASONING[tag]
        elif tag in END_TOKENS:
            self._has_ended = True
        elif tag == END_OF_MESSAGE:
            after = Cursor(cursor.text, end)
            if not is_last and after.peek(r"\Z"):
                raise _Unsure
            self._has_ended = not after.peek(_NEXT_MESSAGE)
        elif tag in _ENDS_OF_REASONING and not self._has_reasoned:
            self._take_for_reasoning(cursor)
            self._has_reasoned = True
        cursor.position, self._has_markup = end, True

    def _look_ahead(
        self, read: Callable[[Cursor], list[Written]], cursor: Cursor, is_last: bool
    ) -> tuple[list[Written], int]:
        """Give the calls that `read` finds, and where it stops, unless more text could change that.

        Only a whole call can hold the end of the reasoning or the turn in a value.
        """
        ahead = Cursor(cursor.text, cursor.position)
        calls = read(ahead)
        if not is_last and ahead.peek(UNFINISHED):
            raise _Unsure
        if calls and calls[0].problem is None:
            return calls, ahead.position
        ending = self._ending_before(ahead.position, cursor)
        return calls, ending.start() if ending else ahead.position

    def _show(self, cursor: Cursor, end: int) -> None:
        """Give out the text from `cursor` up to `end`, and move there."""
        piece, cursor.position = cursor.text[cursor.position : end], end
        if self.kind == "text" and self._is_blank:
            piece = piece.lstrip() if self._has_markup else piece
            self._is_blank = not piece.strip()
        self._sure[self.kind].append(piece)


def _opens_a_call(mark: str, after: Cursor, is_last: bool) -> bool:
    """Tell by what comes `after` it whether an ambiguous `mark` is one."""
    if mark.isalpha() and _IN_A_WORD.match(after.text, after.position - len(mark)):
        return False
    call = after.peek(CALL_FOLLOWS)
    seen = call or after.peek(BEFORE_ENVELOPE)
    if not is_last and seen and seen.end() == len(after.text):
        raise _Unsure
    return call is not None


def _end_token_in(reasoning: str, start: int, end: int) -> re.Match[str] | None:
    """Find an end token that is not in quotes, where it would only be spoken of."""
    if reasoning.find("<", start, end) < 0 and reasoning.find("[", start, end) < 0:
        return None  # This is much quicker than the search.
    for token in _SURE_END_TOKEN.finditer(reasoning, start, end):
        if reasoning[token.start() - 1] not in "`\"'":
            return token
    return None


def _sure_length(text: str, is_last: bool) -> int:
    """Give the length of `text` without its end tokens, or what may be the beginning of a tag."""
    end = len(text)
    if not is_last:
        for found in _TAG_OR_RUN.finditer(text, max(end - _WINDOW, 1)):
            if found["run"] or text[found.start() :] in _TAG_BEGINNINGS:
                end = found.start()
                break
    while True:
        ending = _ENDING.search(text, max(end - _WINDOW, 1), end)
        if ending is None:
            return end
        end = ending.start()

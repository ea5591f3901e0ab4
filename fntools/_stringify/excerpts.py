"""Keeping the head and the tail of a long text, and writing little more than those.

`join` skips the middle of a long sequence in whole items, and leaves a note in the gap. `cap` makes
the one cut that the model sees, and counts what those notes stand for.
"""

import re
from collections.abc import Callable

_MAX_EXACT = 500_000
"""How many characters of a long sequence are written only to be counted and cut."""
_MAX_SLICE = 1024
_GAP = r"\[… about (?P<count>[0-9]{1,99}) characters cut …\]"


def cap(text: str, limit: int) -> str:
    """Return `text` if it is within `limit`, or else its head and its tail with a note between."""
    if len(text) <= limit:
        return text
    length = _whole_length(text)
    about = "" if length == len(text) else "about "
    room = limit - len(f"\n{_note(about, length)}\n")
    kept = room if room >= 16 else limit
    in_head = kept - kept // 3
    first_break = text.find("\n", 0, kept + 1)
    head, _, _ = text[: max(in_head, first_break) + 1].rpartition("\n")
    tail = _last_lines(text, kept - len(head))
    if len(head) + len(tail) < kept / 2:
        head, tail = text[:in_head], text[len(text) - (kept - in_head) :]
    elif not head:  # The first line is longer than all the room.
        head, tail = text[:in_head], _last_lines(text, kept - in_head)
    return f"{head}\n{_note(about, length - len(head) - len(tail))}\n{tail}"


def _last_lines(text: str, room: int) -> str:
    _, _, lines = text[-room - 1 :].partition("\n")
    return lines


def was_cut(text: str) -> bool:
    """Tell whether `text` has the note that `cap` or `join` leaves."""
    return " characters cut …]" in text


def _note(about: str, count: int) -> str:
    return f"[… {about}{count} characters cut …]"


def _whole_length(text: str) -> int:
    """Return the length that `text` would have without its gaps."""
    length = len(text)
    if "…" in text:  # ASCII text is not even searched.
        for gap in re.finditer(_GAP, text):
            length += int(gap["count"]) - len(gap.group())
    return length


def join(count: int, write: Callable[[int, int], str], separator: str, limit: int) -> str:
    """Write a sequence of `count` items in slices, and skip its middle if that is long.

    A gap has at least `limit` characters on either side, so the one cut of `cap` covers them all.
    """
    head, start = _fill(count, write, limit)
    per_item = sum(_whole_length(text) + len(separator) for text in head) / max(start, 1)
    if start == count:
        return separator.join(head)
    if per_item * (count - start) <= _MAX_EXACT:
        return separator.join([*head, write(start, count)])

    def write_from_end(near: int, far: int) -> str:
        return write(count - far, count - near)

    tail, in_tail = _fill(count - start, write_from_end, limit)
    skipped = count - start - in_tail
    gap = [_note("about ", round(per_item * skipped))] if skipped else []
    return separator.join([*head, *gap, *reversed(tail)])


def _fill(count: int, write: Callable[[int, int], str], limit: int) -> tuple[list[str], int]:
    """Write growing slices until they fill `limit`. Return them, and how many items they hold."""
    texts, done, length = [], 0, 0
    while done < count and length < limit:
        stop = min(2 * done + 1, done + _MAX_SLICE, count)
        texts.append(write(done, stop))
        done, length = stop, length + len(texts[-1])
    return texts, done

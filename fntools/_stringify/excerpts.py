"""Keeping the head and the tail of a long text, and writing no more than those."""

from collections.abc import Callable

_MAX_EXACT = 500_000
"""How many characters of a long sequence are written only to be counted and cut."""
_MAX_SLICE = 1024


def cap(text: str, limit: int, left_out: int = 0, is_estimate: bool = False) -> str:
    """Return the head and the tail of `text`, with a note of how much was cut between them.

    Args:
        text: A text that is longer than `limit`.
        limit: The length to cut it to.
        left_out: How many characters are already missing from the middle of `text`.
        is_estimate: Whether `left_out` is an estimate.
    """
    note = "\n[… about {} characters cut …]\n" if is_estimate else "\n[… {} characters cut …]\n"
    length = len(text) + left_out
    room = limit - len(note.format(length))
    kept = room if room >= 16 else limit
    tail = kept // 3
    return text[: kept - tail] + note.format(length - kept) + text[len(text) - tail :]


def was_cut(text: str) -> bool:
    """Tell whether `text` has the note that `cap` leaves."""
    return " characters cut …]\n" in text


class Excerpt:
    """Leaves out the parts of one text that the cap would cut anyway, and counts them.

    Each gap has at least `limit` characters on either side, so the cap's one cut covers them all.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.left_out = 0
        self.is_estimate = False

    def trim(self, text: str) -> str:
        """Return `text`, without its middle if that is long."""
        if len(text) <= 3 * self.limit:
            return text
        self.left_out += len(text) - 2 * self.limit
        return text[: self.limit] + text[-self.limit :]

    def join(self, count: int, write: Callable[[int, int], str], separator: str) -> str:
        """Write a sequence of `count` items in slices, and skip its middle if that is long."""
        left_out_before = self.left_out
        head = self._slices(count, write)
        start = sum(size for size, _ in head)
        stop, tail = count, []
        written = sum(len(text) + 1 for _, text in head) + self.left_out - left_out_before
        per_item = written / max(start, 1)
        if per_item * (count - start) <= _MAX_EXACT:
            tail = [(count - start, write(start, count))] if start < count else []
        else:
            tail = self._slices(count - start, lambda a, b: write(count - b, count - a))
            stop -= sum(size for size, _ in tail)
            self.left_out += round(per_item * (stop - start))
            self.is_estimate = self.is_estimate or stop > start
        return separator.join(text for _, text in (*head, *reversed(tail)))

    def _slices(self, count: int, write: Callable[[int, int], str]) -> list[tuple[int, str]]:
        """Write growing slices until they fill the limit. Return the size and text of each."""
        slices, done, length = [], 0, 0
        while done < count and length < self.limit:
            size = min(done + 1, _MAX_SLICE, count - done)
            text = write(done, done + size)
            slices.append((size, text))
            done += size
            length += len(text)
        return slices

    def finish(self, text: str) -> str:
        """Return the whole text within the limit."""
        if len(text) <= self.limit:
            return text
        return cap(text, self.limit, self.left_out, self.is_estimate)

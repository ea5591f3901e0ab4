"""What the folders of all providers share. They join pieces in time that grows with the stream."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any, TypeGuard

import msgspec

from fntools._records import Event
from fntools._support.json_data import identity
from fntools.providers._echo import as_object
from fntools.providers._protocol import StreamError
from fntools.providers._reply import (
    ANNOUNCE_CALLS,
    MAX_COPIED_DEPTH,
    NORMAL_ENDS,
    Data,
    as_data,
    without_none,
)

_MAY_BE_REPLACED = (*NORMAL_ENDS, "pause_turn", "compaction", "CONTINUATION")


class BaseFolder(msgspec.Struct, kw_only=True):
    """What a `Folder` keeps of a stream."""

    reason: str | None = None
    """Why the response has ended, as far as the stream has told."""
    message: Data = {}
    blocks: dict[int, Data] = {}
    """The parts of the message that grow apart, by their index."""
    usage: Data = {}
    places: dict[int, int] = {}
    """The place of each call among those that are ours, by a key that the folder chooses."""

    @property
    def is_complete(self) -> bool:
        return bool(self.reason)

    def note_reason(self, new: str | None, *, has_more: bool = False) -> None:
        """Take the reason that a chunk gives, or None.

        A cut-off stays one. A normal end no longer holds if the chunk `has_more` of the turn.
        """
        # Calls that have been announced may yet be missing.
        is_announced = self.reason in ANNOUNCE_CALLS and new in ("stop", "end_turn")
        if (new or has_more) and self.reason in _MAY_BE_REPLACED and not is_announced:
            self.reason = new

    def arguments_event(self, key: int, piece: str, call: Data, id: str | None) -> Event:
        """Show a piece of the arguments of a call of ours. The first gives the call its place."""
        place = self.places.setdefault(key, len(self.places))
        return Event("arguments", piece, call.get("name"), id, place)

    def add_block(self, block: Data) -> None:
        """Add a block after the others, in a stream that does not number them."""
        self.blocks[len(self.blocks)] = block

    def whole_blocks(self) -> list[Data]:
        return [joined(self.blocks[index]) for index in sorted(self.blocks)]


def chunk_data(chunk: Any) -> Any:
    """Copy `chunk` as data, or raise `StreamError` if it reports a failure."""
    data = as_data(chunk)
    if data.get("error") or data.get("type") == "error":
        raise StreamError(data.get("error") or data.get("message"))
    return data


def text_events(reasoning: str | None, text: str | None) -> list[Event]:
    events = []
    if reasoning:
        events.append(Event("reasoning", reasoning))
    if text:
        events.append(Event("text", text))
    return events


class Pieces(list[Any]):
    """A string or bytes that are still arriving. Adding to either would copy it each time."""


def append_text(target: Any, key: str | int, piece: str | bytes) -> None:
    """Add `piece` to the text that `target`, a dict or a list, holds under `key`."""
    held = target.get(key) if isinstance(target, dict) else target[key]
    if not isinstance(held, Pieces):
        held = target[key] = Pieces([held] if isinstance(held, type(piece)) else [])
    held.append(piece)


def append_arguments(call: Data, key: str, piece: str) -> str:
    """Add `piece` to the JSON under `key`, unless it repeats all of that. Give what was added."""
    if not piece or repeats(piece, call.get(key)):
        return ""
    append_text(call, key, piece)
    return piece


def repeats(piece: str, held: Pieces | str | None) -> bool:
    """Tell whether `piece` is the whole object in `held` again, as it is or as a JSON string."""
    if "}" not in piece or not may_be_whole(held):
        return False
    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
        piece = msgspec.json.decode(piece, type=str)
    again = as_object(piece)
    if again is None or (not again and len(held) > 3):  # A text may be full of `{}`.
        return False
    return bool(identity(again) == identity(as_object(joined(held))))


def may_be_whole(held: Pieces | str | None) -> TypeGuard[Pieces]:
    """Tell whether streamed arguments end as an object does, without joining them."""
    return isinstance(held, Pieces) and "".join(held[-2:]).rstrip().endswith("}")


def merge_delta(target: Data, delta: Data, texts: Collection[str] = ()) -> None:
    """Add `delta` to `target`. Lists, bytes and the keys in `texts` grow. The rest is set."""
    for key, value in delta.items():
        held = target.get(key)
        if (isinstance(value, str) and key in texts) or isinstance(value, bytes):
            append_text(target, key, value)
        elif isinstance(value, dict) and isinstance(held, dict):
            merge_delta(held, value, texts)
        elif isinstance(value, list) and type(held) is list:
            held.extend(value)
        elif held is None or value not in (None, ""):
            target[key] = value


def keep_latest(target: Data, latest: Data | None) -> None:
    """Overwrite `target` with each value that `latest` reports. Counts are running totals."""
    target.update(without_none(latest or {}))


def joined(value: Any, depth: int = 0) -> Any:
    """Copy `value`, with each string's pieces joined."""
    if isinstance(value, Pieces):
        if isinstance(value[0], bytes):
            return b"".join(value)
        text = "".join(value)
        if text.isascii():
            return text
        # The two surrogates of one character may have come in two chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(value, dict) and depth < MAX_COPIED_DEPTH:
        return {key: joined(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < MAX_COPIED_DEPTH:
        return [joined(item, depth + 1) for item in value]
    return value

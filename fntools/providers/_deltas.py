"""Joining the pieces of a stream in linear time: adding to a string would copy it each time."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from fntools.providers._reply import Data, without_none


class Pieces(list[str]):
    """A string that is still arriving."""


def append_text(target: Any, key: str | int, piece: str) -> None:
    """Add `piece` to the text that `target`, a dict or a list, holds under `key`."""
    held = target.get(key) if isinstance(target, dict) else target[key]
    if not isinstance(held, Pieces):
        held = target[key] = Pieces([held] if isinstance(held, str) else [])
    held.append(piece)


def merge_delta(target: Data, delta: Data, texts: Collection[str] = ()) -> None:
    """Add `delta` to `target`. The keys in `texts` and lists grow, and the rest is replaced."""
    for key, value in delta.items():
        held = target.get(key)
        if isinstance(value, str) and key in texts:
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


def joined(value: Any) -> Any:
    """Copy `value`, with each string's pieces joined."""
    if isinstance(value, Pieces):
        text = "".join(value)
        if text.isascii():
            return text
        # The two surrogates of one character may have come in two chunks.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(value, dict):
        return {key: joined(item) for key, item in value.items()}
    return [joined(item) for item in value] if isinstance(value, list) else value

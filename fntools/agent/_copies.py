"""Copies of a run's messages and settings, through which `prepare` cannot change the run's own."""

from __future__ import annotations

import copy
from collections.abc import Iterable, MutableSequence, Sequence
from typing import Any, SupportsIndex

from fntools._support.json_data import is_model


class CopiedOnRead(list[Any]):
    """A list that copies an item when it is first read, so that the others cost nothing."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        super().__init__(items)
        self._copies: dict[int, Any] = {}
        """By their ids. They are kept, so that no other object gets one of those ids."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self[index] for index in range(len(self))[key]]
        item = super().__getitem__(key)
        if id(item) not in self._copies:
            item = self[key] = _copy_of_message(item)
            self._copies[id(item)] = item
        return item

    # A list's own methods would hand out its items without going through `__getitem__`.
    __iter__ = Sequence.__iter__
    __reversed__ = Sequence.__reversed__
    pop = MutableSequence.pop  # type: ignore[assignment]

    def copy(self) -> list[Any]:
        return list(self)

    def __add__(self, other: list[Any]) -> list[Any]:
        return list(self) + other

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __mul__(self, times: SupportsIndex) -> list[Any]:
        return list(self) * times

    __rmul__ = __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def as_they_are(messages: Iterable[Any]) -> list[Any]:
    """List the messages for a request, and copy none that `prepare` has not read."""
    return list.copy(messages) if isinstance(messages, list) else list(messages)


def _copy_of_message(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: _copy_of_message(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_copy_of_message, value))
    return copy.deepcopy(value)


def copy_of_settings(value: Any) -> Any:
    """Copy dicts, lists and an SDK's records. Anything else, such as a client, is shared."""
    if isinstance(value, dict):
        return {key: copy_of_settings(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(copy_of_settings, value))
    return copy.deepcopy(value) if is_model(type(value)) else value

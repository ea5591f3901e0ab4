"""Turn-taking: the one queue that decides which pieces of work may be under way together."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Literal, TypeAlias, TypeVar

import msgspec

from fntools._concurrency.threads import new_future
from fntools._concurrency.waiting import Waiter

T = TypeVar("T")

Overlap: TypeAlias = Literal["alone", "in turn", "reader", "free"]
"""What a piece of work waits for, from the strictest.

Work that runs "alone" waits for all that came earlier, and all later work waits for it. Apart from
that, work "in turn" waits for earlier work in turn and for earlier readers, a "reader" waits only
for the former, and "free" work waits for nothing.
"""


class Place(msgspec.Struct, eq=False):
    """One piece of work in a queue."""

    overlap: Overlap
    on_turn: Callable[[], object]
    """Is called when the work may begin, on any thread. It must not use the queue."""


class TurnQueue:
    """Gives each place its turn, in the order of joining. Threads and loops may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first_gate = _Gate(exclusive="alone")
        self._second_gate = _Gate(exclusive="in turn")

    def join(self, place: Place) -> None:
        with self._lock:
            self._first_gate.add(place)
            self._advance()

    def leave(self, place: Place) -> None:
        """End a turn, or give up waiting for it."""
        with self._lock:
            self._first_gate.remove(place)
            self._second_gate.remove(place)
            self._advance()

    async def run(self, waiter: Waiter, overlap: Overlap, work: Callable[[], Awaitable[T]]) -> T:
        """Join, wait for the turn, do `work`, and leave."""
        turn = new_future()
        place = Place(overlap, functools.partial(turn.set_result, None))
        try:
            self.join(place)
            if not turn.done():
                await waiter.wait(turn)
            return await work()
        finally:
            self.leave(place)

    def _advance(self) -> None:
        for place in self._first_gate.let_through():
            if place.overlap in ("in turn", "reader"):
                self._second_gate.add(place)
            else:
                place.on_turn()
        for place in self._second_gate.let_through():
            place.on_turn()


class _Gate:
    """Holds one place of the `exclusive` kind, or any number of others. None jumps the line."""

    def __init__(self, exclusive: Overlap) -> None:
        self._exclusive = exclusive
        # Unlike a dict, an OrderedDict finds its first key at once after many are removed.
        self._waiting: OrderedDict[Place, None] = OrderedDict()
        self._inside: OrderedDict[Place, None] = OrderedDict()

    def add(self, place: Place) -> None:
        self._waiting[place] = None

    def remove(self, place: Place) -> None:
        self._waiting.pop(place, None)
        self._inside.pop(place, None)

    def let_through(self) -> list[Place]:
        """Move inside the waiting places that there is room for, and list them."""
        entered = []
        while self._waiting:
            first, holder = next(iter(self._waiting)), next(iter(self._inside), None)
            if holder is not None and self._exclusive in (first.overlap, holder.overlap):
                break
            del self._waiting[first]
            self._inside[first] = None
            entered.append(first)
        return entered

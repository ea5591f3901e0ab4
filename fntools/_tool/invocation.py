"""`Invocation`: the state of one call on its way through a tool."""

from __future__ import annotations

from typing import Any

import msgspec

from fntools._concurrency.waiting import Waiter
from fntools._types import Confirm, Context, ToolCall


class Invocation(msgspec.Struct):
    """What the caller brought, and then what the stages have made of it."""

    call: ToolCall
    waiter: Waiter
    context: Context = None
    confirm: Confirm | None = None

    hidden: tuple[Any, ...] = ()
    """The values of the hidden parameters, in the order of the signature."""
    input: Any = None
    repairs: tuple[str, ...] = ()

"""What a registry applies to each of its calls."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping

import msgspec

from fntools._concurrency.waiting import Waiter, call_user_function
from fntools._support.log import log_exception
from fntools._types import Confirm, Context, OnResult, ToolCall, ToolResult
from fntools.errors import DefinitionError


class Settings(msgspec.Struct, frozen=True):
    context: Context = None
    confirm: Confirm | None = None
    observers: tuple[OnResult, ...] = ()
    max_concurrency: int | None = None

    @classmethod
    def of(
        cls,
        context: Context = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
        max_concurrency: int | None = None,
    ) -> Settings:
        """The settings that a user gave, checked."""
        limit = max_concurrency
        if limit is not None and (type(limit) is not int or limit < 1):
            raise DefinitionError(f"max_concurrency must be 1 or more, or None, not {limit!r}.")
        if context is not None and not isinstance(context, Mapping):
            raise DefinitionError("context must map the names of hidden parameters to values.")
        for label, hook in (("confirm", confirm), ("on_result", on_result)):
            if hook is not None and not callable(hook):
                raise DefinitionError(f"{label} must be a function, not {hook!r}.")
        return cls(context, confirm, () if on_result is None else (on_result,), limit)

    def beneath(self, other: Settings) -> Settings:
        """Both: where they differ, `other` has the say, and the lower bound holds."""
        return Settings(
            self.context_with(other.context),
            other.confirm or self.confirm,
            (*self.observers, *(each for each in other.observers if each not in self.observers)),
            min(filter(None, (self.max_concurrency, other.max_concurrency)), default=None),
        )

    def context_with(self, context: Context) -> Context:
        if context is None or self.context is None:
            return self.context if context is None else context
        return ChainMap(context, self.context)  # type: ignore[arg-type]

    async def report(self, waiter: Waiter, call: ToolCall, result: ToolResult) -> None:
        for observer in self.observers:
            try:
                await call_user_function(waiter, observer, call, result)
            except Exception as error:  # The call has run, and its result must not be lost.
                log_exception(f"on_result failed on a call of {result.name!r}.", error)

"""What is applied to a call besides the tool's own options. Each entry of a registry has some."""

from __future__ import annotations

import functools
import operator
import types
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._records import Confirm, Context, OnResult
from fntools.errors import DefinitionError


class Attachment(msgspec.Struct, frozen=True):
    """A `confirm`, a hook or an `on_result`, as it is attached to one tool."""

    function: Callable[..., Any]
    tool_name: str | None = None
    """The name that the tool had when this was attached, if it has been renamed since."""
    origin: object = msgspec.field(default_factory=object)
    """Shared by the copies of one attachment. One function may be attached twice."""

    def name_for(self, current_name: str) -> str:
        """Give the name under which the function knows the tool."""
        return current_name if self.tool_name is None else self.tool_name


class Settings(msgspec.Struct, frozen=True):
    contexts: tuple[Mapping[str, Any], ...] = ()
    """The user's own mappings, never copies of them. A later one overrides an earlier one."""
    confirm: Attachment | None = None
    observers: tuple[Attachment, ...] = ()
    """The `on_result` functions."""
    hooks: tuple[Attachment, ...] = ()
    """The outermost first."""

    @classmethod
    def of(
        cls,
        context: Context | None = None,
        confirm: Confirm | None = None,
        on_result: OnResult | None = None,
    ) -> Settings:
        """Check the keywords that a user gave to a registry, an agent or a server."""
        if context is not None and not isinstance(context, Mapping):
            raise DefinitionError("context must map the names of hidden parameters to values.")
        for label, function in (("confirm", confirm), ("on_result", on_result)):
            if function is not None and not callable(function):
                raise DefinitionError(f"{label} must be a function, not {function!r}.")
        observers = () if on_result is None else (Attachment(on_result),)
        return replace(cls.for_call(context, confirm), observers=observers)

    @classmethod
    def for_call(cls, context: Context | None, confirm: Confirm | None) -> Settings:
        """Take the keywords of one call. As on a tool, a `confirm` that is broken denies."""
        contexts = () if context is None else (context,)
        return cls(contexts, None if confirm is None else Attachment(confirm))

    def overridden_by(self, outer: Settings) -> Settings:
        """Merge. `outer` overrides context and confirm, and observers and hooks add up.

        A tool can come back to the registry that it came from, under a prefix say. What it
        already has of that registry's is not attached again.
        """
        if outer == NO_SETTINGS:
            return self
        if self == NO_SETTINGS:
            return outer
        contexts = [each for each in self.contexts if not _is_among(each, outer.contexts)]

        origins = {each.origin for each in (self.confirm, *self.hooks) if each is not None}
        confirm = self.confirm
        if outer.confirm is not None and outer.confirm.origin not in origins:
            confirm = outer.confirm
        new_hooks = [each for each in outer.hooks if each.origin not in origins]

        observing = {_identity(each.function) for each in self.observers}
        new_observers = [
            each for each in outer.observers if _identity(each.function) not in observing
        ]
        return Settings(
            contexts=(*contexts, *outer.contexts),
            confirm=confirm,
            observers=(*self.observers, *new_observers),
            hooks=(*new_hooks, *self.hooks),
        )

    def remembering_name(self, name: str) -> Settings:
        """Prepare for a rename: what is attached now goes on knowing the tool as `name`."""
        if self == NO_SETTINGS:
            return self

        def remember(attachment: Attachment) -> Attachment:
            return replace(attachment, tool_name=attachment.name_for(name))

        return Settings(
            self.contexts,
            self.confirm and remember(self.confirm),
            tuple(map(remember, self.observers)),
            tuple(map(remember, self.hooks)),
        )

    def context(self, of_call: Context | None = None) -> Context | None:
        """Lay the contexts over each other, with that of the call on top."""
        layers = self.contexts if of_call is None else (*self.contexts, of_call)
        if len(layers) < 2:
            return layers[0] if layers else None
        for layer in layers:
            if type(layer) is not dict:  # It may compute its values, so only look them up.
                return ChainMap(*reversed(layers))
        return functools.reduce(operator.or_, layers)

    def conflict_with(self, other: Settings) -> str | None:
        """Name a setting that both have with different values, if there is one."""
        if self.confirm and other.confirm and self.confirm.function != other.confirm.function:
            return "confirm"
        mine, theirs = self.context() or {}, other.context() or {}
        for key in mine:
            if key in theirs and not _are_equal(mine[key], theirs[key]):
                return f"context[{key!r}]"
        return None

    def has_same_effect(self, other: Settings) -> bool:
        """Tell whether a tool would do the same with either, wherever they were attached."""
        return _are_equal(self._effect(), other._effect())

    def _effect(self) -> list[object]:
        contexts = [each for each in self.contexts if each != {}]
        confirms = () if self.confirm is None else (self.confirm,)
        return [contexts, *map(_without_origins, (confirms, self.observers, self.hooks))]


NO_SETTINGS = Settings()


def _without_origins(attachments: tuple[Attachment, ...]) -> list[object]:
    return [(each.function, each.tool_name) for each in attachments]


def _is_among(context: Context, others: tuple[Context, ...]) -> bool:
    """Go by identity: equal mappings may come to differ, as each is read on every call."""
    return any(context is each for each in others)


def _identity(function: object) -> object:
    """Give what is equal only for the same callable. Each access to a method makes a new object."""
    is_method = isinstance(function, types.MethodType | types.BuiltinMethodType)
    return function if is_method else id(function)


def _are_equal(first: object, second: object) -> bool:
    """Compare values of the user's, some of which refuse that, as arrays do."""
    try:
        return first is second or bool(first == second)
    except Exception:
        return False

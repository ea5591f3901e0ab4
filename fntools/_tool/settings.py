"""What is applied to a call besides the tool's own options. Each entry of a registry has some."""

from __future__ import annotations

import functools
import operator
import types
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fntools._records import Confirm, Context, OnResult
from fntools._tool.invocation import Attachment, attach
from fntools.errors import DefinitionError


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
        context: Context = None,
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
    def for_call(cls, context: Context, confirm: Confirm | None) -> Settings:
        """Take the keywords of one call. As on a tool, a `confirm` that is broken denies."""
        return cls(() if context is None else (context,), attach(confirm))

    def overridden_by(self, outer: Settings) -> Settings:
        """Merge. `outer` overrides context and confirm, and observers and hooks add up.

        A tool can come back to the registry that it came from, under a prefix say. What it
        already has of that registry's is not attached again.
        """
        if outer == NO_SETTINGS:
            return self
        origins = {each.origin for each in (self.confirm, *self.hooks) if each is not None}
        observers = {_identity(each.function) for each in self.observers}
        keeps_confirm = outer.confirm is None or outer.confirm.origin in origins
        return Settings(
            (
                *(c for c in self.contexts if not any(c is o for o in outer.contexts)),
                *outer.contexts,
            ),
            self.confirm if keeps_confirm else outer.confirm,
            (
                *self.observers,
                *(o for o in outer.observers if _identity(o.function) not in observers),
            ),
            (*(each for each in outer.hooks if each.origin not in origins), *self.hooks),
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

    def context(self, of_call: Context = None) -> Context:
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
        differing = (
            key for key in mine if key in theirs and not _are_equal(mine[key], theirs[key])
        )
        return next((f"context[{key!r}]" for key in differing), None)

    def has_same_effect(self, other: Settings) -> bool:
        """Tell whether a tool would do the same with either, wherever they were attached."""
        return _are_equal(self._effect(), other._effect())

    def _effect(self) -> list[object]:
        groups = ((self.confirm,) if self.confirm else (), self.observers, self.hooks)
        attached = [[(each.function, each.tool_name) for each in group] for group in groups]
        return [[each for each in self.contexts if each != {}], *attached]


NO_SETTINGS = Settings()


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

"""What a plan is compiled from: a signature, the declared input and the bound values."""

from __future__ import annotations

from typing import Any, Literal

import msgspec

from fntools._define.signature.reader import Signature
from fntools._schema.walk import Schema


class Bindings(msgspec.Struct, frozen=True):
    """The values that the application has fixed, which the model can neither set nor read."""

    bound_arguments: dict[str, Any] = {}
    """Top-level arguments that `bind` has fixed, by their keys in the schema."""
    bound_hidden: dict[str, Any] = {}
    """Hidden parameters that `bind` has fixed, and a method's instance."""
    filled_by_wrapper: tuple[str, ...] = ()
    """Bound names that the function fills in itself, because it wraps a bound tool."""
    bound_before_run_replaced: tuple[str, ...] = ()
    """Hidden parameters that a replaced `run` does not expect, as they were bound before."""


class InputDefinition(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a `ToolDefinition` that decides the schema and the function's arguments."""

    signature: Signature
    description: str
    style: Literal["named", "whole", "text"] = "named"
    """Whether the function takes its arguments by name, as one value, or as one string."""
    input_type: Any = None
    user_schema: Schema | None = None
    wrapped: bool = False
    """Whether the user's schema was no object, and has moved under the key `input`."""
    bindings: Bindings = Bindings()
    descriptions: dict[str, str] = {}
    """Those that `replace` has given to top-level arguments, by their keys."""

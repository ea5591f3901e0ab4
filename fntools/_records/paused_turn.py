"""What a `Pending` holds besides its requests. The names of the fields are keys of its JSON."""

from typing import Any

import msgspec


class SentCall(msgspec.Struct, frozen=True):
    """A call as the model sent it. The echo may show it otherwise."""

    name: str
    arguments: Any
    id: str | None
    context_keys: list[str] = []
    """The names in its context, which must be given again. Their values are never stored."""
    unreadable: str | None = None
    """Why it is refused, if its arguments could not be read."""


class PausedTurn(msgspec.Struct, frozen=True):
    """All that it takes to answer a model's turn later. A key with a default may be absent."""

    conversation: list[Any] | None
    """An agent's messages before the turn. None if the turn is from `respond`."""
    echo: list[dict[Any, Any]]
    text: str
    calls: list[SentCall]
    positions: list[int]
    """For each request, the index of its call. Ids would not do: some providers give none."""
    next_settings: dict[str, Any] = {}
    """Keywords that an agent's next request must have, such as Anthropic's container."""
    id: str | None = None
    """Tells this pause from all others, so that it is resumed once."""
    unanswered: list[dict[Any, Any]] = []
    left_out: list[str] = []
    """The tools that the model was not offered in this turn."""

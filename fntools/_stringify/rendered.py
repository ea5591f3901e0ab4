"""Values that bring the model's text with them, as a remote tool's and an agent's do."""

import abc
from typing import Any

import msgspec

from fntools._records import Image, Run, ToolResult, Turn


class Rendered(msgspec.Struct, frozen=True):
    """A value, and the text and pictures that the model gets for it. These may say more."""

    value: Any
    text: str
    images: tuple[Image, ...]


class RenderingFunction(abc.ABC):
    """A tool's function that knows what the model should be shown.

    The pipeline calls `render` only if the value goes straight to the stringify stage. Steps and
    all other callers get the plain value, so the text never shows what a step has removed.
    """

    @abc.abstractmethod
    async def render(self, arguments: dict[str, Any], /) -> Rendered:
        """Run, and give the value with its text and pictures."""

    async def __call__(self, arguments: dict[str, Any], /) -> Any:
        return (await self.render(arguments)).value


def is_outcome(kind: type) -> bool:
    """Tell whether `kind` is one of our own records of calls, which hold unredacted values."""
    return issubclass(kind, Run | Turn | ToolResult)


def as_answer(outcome: Run | Turn | ToolResult) -> Any:
    """Give the part of such a record that is meant for a model."""
    if isinstance(outcome, ToolResult):
        return [outcome.text, *outcome.images] if outcome.images else outcome.text
    return outcome.text if outcome.value is None else outcome.value

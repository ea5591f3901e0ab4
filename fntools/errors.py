"""The exception tree.

A programmer's mistake raises. A model's mistake or a tool's failure is a result::

    DefinitionError        raised: something is set up wrongly, or a hidden value is missing
    ToolError              in `result.error`; raise it in a tool to tell the model something
      InvalidArguments
      UnknownTool
      NotConfirmed
      ToolTimeout
      ToolFailed
    TurnLimit              raised: an agent ran out of turns
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

if TYPE_CHECKING:
    from fntools._records import ConfirmationRequest, Run

__all__ = [
    "DefinitionError",
    "HasRun",
    "InvalidArguments",
    "NotConfirmed",
    "Problem",
    "ToolError",
    "ToolFailed",
    "ToolTimeout",
    "TurnLimit",
    "UnknownTool",
]


class DefinitionError(Exception):
    """A tool, a registry, a file or a provider export is set up wrongly."""


class ToolError(Exception):
    """Something to tell the model. Raised in a tool, its message becomes the result's text."""

    _is_refusal = False

    def _mark_as_refusal(self) -> Self:
        """Mark as raised by fntools.

        If it escapes from a nested tool call, the outer tool reports `ToolFailed`.
        """
        self._is_refusal = True
        return self

    def _ran_nothing(self) -> bool:
        """Tell whether fntools has refused the call before its function began."""
        return self._is_refusal and not isinstance(self, ToolFailed)

    def _with_message(self, message: str) -> Self:
        """Copy with another message. A subclass's constructor may take anything, so none runs."""
        copy = Exception.__new__(type(self), message)
        vars(copy).update(vars(self))
        copy.__cause__ = self.__cause__
        return copy


class Problem(NamedTuple):
    """One thing that is wrong with the arguments, and where."""

    path: str
    message: str


class InvalidArguments(ToolError):
    """The arguments do not fit, and the function was not called.

    `problems` holds each `(path, message)`. A path reads `boxes[1].width`, and is empty for the
    arguments as a whole.
    """

    _schema: dict[str, Any] | None = None
    """The schema that they do not fit, which tells a path's names from its data."""

    def __init__(self, message: str, problems: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(map(Problem._make, problems))


class UnknownTool(ToolError):
    """No tool has the name that the model called."""


class NotConfirmed(ToolError):
    """The call needed approval and did not get it.

    Attributes:
        request: What was, or would be, asked.
        pending: True if no one was asked, and False if the call was denied.
    """

    def __init__(
        self, message: str, request: ConfirmationRequest, *, pending: bool = False
    ) -> None:
        super().__init__(message)
        self.request = request
        self.pending = pending

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.request), vars(self)


class ToolTimeout(ToolError):
    """The function did not finish within the tool's `timeout`."""


class ToolFailed(ToolError):
    """The function raised an unexpected exception, which is kept as `__cause__`."""


class TurnLimit(Exception):
    """An agent used up `max_turns` while the model still called tools. `run` is the run so far."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.run)


@runtime_checkable
class HasRun(Protocol):
    """Any exception that has ended an agent's run. Use it in `isinstance`, to get `run`."""

    run: Run

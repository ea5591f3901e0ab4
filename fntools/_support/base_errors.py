"""The two exceptions that the lowest layers need. Their public home is `fntools.errors`."""

from typing import Self


class DefinitionError(Exception):
    """A tool, a registry, a file or a provider export is set up wrongly."""

    __module__ = "fntools.errors"


class ToolError(Exception):
    """Something to tell the model. Raised in a tool, its message becomes the result's text."""

    __module__ = "fntools.errors"
    _is_refusal = False

    def _mark_as_refusal(self) -> Self:
        """Mark as raised by fntools.

        If it escapes from a nested tool call, the outer tool reports `ToolFailed`.
        """
        self._is_refusal = True
        return self

    def _with_message(self, message: str) -> Self:
        """Copy with another message. A subclass's constructor may take anything, so none runs."""
        copy = Exception.__new__(type(self), message)
        vars(copy).update(vars(self))
        copy.__cause__ = self.__cause__
        return copy

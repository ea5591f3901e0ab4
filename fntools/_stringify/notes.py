"""What the model and the log are told of the objects that cannot be shown."""

from collections.abc import Callable

from fntools._support.log import log_warning


class Notes:
    """Writes the notes of one tool."""

    __slots__ = ("_advised", "_name", "tell")

    def __init__(self, name: str, tell: Callable[[BaseException], str]) -> None:
        self.tell = tell
        """Gives the text of an exception, as the tool's `on_error` allows, and logs it."""
        self._name = name
        self._advised: tuple[str, ...] = ()

    def advise(self, kind: type) -> None:
        """Log what to return in place of a class that has no text, once."""
        name = f"{kind.__module__}.{kind.__qualname__}"
        if name not in self._advised:
            self._advised += (name,)
            log_warning(
                f"The tool {self._name!r} returned a {name}, which has no text, so the model got "
                "only a note. Return a dict or a record with what it may see, or add a step that "
                "makes one with `then`, or give the class a __str__."
            )

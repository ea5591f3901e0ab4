"""What the module of a provider holds. The rest of the package knows providers only by this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from fntools._records import Event
from fntools._tool.function_tool import FunctionTool
from fntools.providers._reply import Data

FindTool: TypeAlias = Callable[[str], FunctionTool | None]
"""Gives the tool that a call to a name would run."""


class Folder(Protocol):
    """Gathers the chunks of a stream into the response that would have come unstreamed."""

    @property
    def is_complete(self) -> bool:
        """Whether the chunk that ends a response has come."""

    def add(self, chunk: Any) -> Sequence[Event] | None:
        """Take the next chunk, and return what it shows. None means a chunk of another kind.

        An event without text is not passed on.

        Raises:
            StreamError: If the chunk reports a failure.
        """

    def response(self) -> Data:
        """Give the response, as far as it has come."""


class StreamError(Exception):
    """The provider has reported a failure in the middle of a stream."""


class Request(NamedTuple):
    """One request of an agent."""

    model: str
    system: str
    messages: list[Any]
    tools: Any
    settings: Data
    """The user's keywords for the SDK."""
    next_settings: Data
    """What the provider has asked of the run's later requests. `Sdk.send` may add to it."""
    stream: bool

    def keywords(self, **more: Any) -> Data:
        """Join the settings, the tools, `stream` and `more`. Empty ones would be refused."""
        own = self.settings.get("tools") or ()  # The SDKs' `omit` and `NOT_GIVEN` are false.
        optional = {"tools": [*self.tools, *own], "stream": self.stream, **more}
        return self.settings | {key: value for key, value in optional.items() if value}

    def chat_keywords(self) -> Data:
        """Give all the keywords, for an API that takes the system prompt as a message."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return {"model": self.model, "messages": [*system, *self.messages], **self.keywords()}


class Sdk(NamedTuple):
    """A provider's official client."""

    module: str
    package: str
    """Its name on PyPI, and the name of our extra."""
    client: str
    """The class in `module` that makes a default client."""
    method: str
    """The path from a client to the method that `send` needs."""
    send: Callable[[Any, Request], Any]

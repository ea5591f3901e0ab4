"""What an agent talks to: one request to each provider's own SDK."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

from fntools._support.extras import require
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError


@runtime_checkable
class Model(Protocol):
    """Anything that gives a provider's response to a conversation."""

    @property
    def provider(self) -> str:
        """The wire format of its messages, tools and responses."""

    def complete(self, system: str, messages: list[Any], tools: Any, /) -> Any:
        """The model's next response, sync or async."""


class _Request(NamedTuple):
    model: str
    system: str
    messages: list[Any]
    tools: Any
    settings: dict[str, Any]

    def keywords(self, system_key: str | None = None) -> dict[str, Any]:
        """The tools, the system prompt and the settings. Empty ones would be refused."""
        own = {"tools": [*self.tools, *self.settings.get("tools", ())]}
        optional = own | ({system_key: self.system} if system_key else {})
        return self.settings | {key: value for key, value in optional.items() if value}

    def chat(self) -> dict[str, Any]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return {"model": self.model, "messages": [*system, *self.messages], **self.keywords()}


def _responses(client: Any, request: _Request) -> Any:
    return client.responses.create(
        model=request.model, input=request.messages, **request.keywords("instructions")
    )


def _anthropic(client: Any, request: _Request) -> Any:
    keywords = {"max_tokens": 4096} | request.keywords("system")
    return client.messages.create(model=request.model, messages=request.messages, **keywords)


def _gemini(client: Any, request: _Request) -> Any:
    # Its keywords go in `config`, so settings may be given with or without that wrapper.
    settings = dict(request.settings)
    wrapped = dict(settings.pop("config", {}))
    request = request._replace(
        settings=settings | {k: v for k, v in wrapped.items() if v is not None}
    )
    config = {"automatic_function_calling": {"disable": True}} | request.keywords(
        "system_instruction"
    )
    return client.models.generate_content(
        model=request.model, contents=request.messages, config=config
    )


class _Sdk(NamedTuple):
    module: str
    package: str
    extra: str
    client: str
    send: Callable[[Any, _Request], Any]


_SDKS = {
    "openai": _Sdk(
        "openai", "openai", "openai", "OpenAI", lambda c, r: c.chat.completions.create(**r.chat())
    ),
    "openai-responses": _Sdk("openai", "openai", "openai", "OpenAI", _responses),
    "anthropic": _Sdk("anthropic", "anthropic", "anthropic", "Anthropic", _anthropic),
    "gemini": _Sdk("google.genai", "google-genai", "google-genai", "Client", _gemini),
    "ollama": _Sdk("ollama", "ollama", "ollama", "Client", lambda c, r: c.chat(**r.chat())),
}


class SdkModel:
    """A `"provider/name"`, reached through the user's client or a default one."""

    def __init__(self, spec: str, client: Any, settings: Mapping[str, Any]) -> None:
        self.provider, _, self._name = spec.partition("/")
        if self.provider not in _SDKS or not self._name:
            hint = "" if self.provider in _SDKS else did_you_mean(self.provider, _SDKS)
            raise DefinitionError(
                f'A model is "provider/name", and {spec!r} is not{hint}. '
                f'The providers are {", ".join(_SDKS)}. For a compatible server, use "openai/name" '
                "with client=OpenAI(base_url=...); for any other, pass a Model."
            )
        if settings.get("stream"):
            raise DefinitionError("An agent does not stream. Remove stream from its settings.")
        self._sdk = sdk = _SDKS[self.provider]
        self._module = require(sdk.module, sdk.package, sdk.extra) if client is None else None
        self._client = client
        self._settings = dict(settings)

    def complete(self, system: str, messages: list[Any], tools: Any, /) -> Any:
        if self._client is None:  # Only now, so that making an agent needs no key.
            self._client = getattr(self._module, self._sdk.client)()
        return self._sdk.send(
            self._client, _Request(self._name, system, messages, tools, self._settings)
        )

"""What an agent talks to: one request to each provider's own SDK."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self, runtime_checkable

from fntools._support.extras import require
from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError
from fntools.providers._lookup import PROVIDERS
from fntools.providers._protocol import Request, Sdk
from fntools.providers._reply import Data


@runtime_checkable
class Model(Protocol):
    """Anything that gives a provider's response to a conversation.

    It may also have `stream(system, messages, tools)`, which gives the response's chunks as an
    iterable, sync or async. An agent uses that when someone watches the run. Both get the agent's
    `settings`, if it has any, as keywords.
    """

    @property
    def provider(self) -> str:
        """The format of its messages, tools and responses, such as "openai"."""

    def complete(self, system: str, messages: list[Any], tools: Any, /) -> Any:
        """Give the next response, sync or async. All three arguments are in that format."""


class SdkModel:
    """A `"provider/name"`, reached through the user's client or a default one.

    Attributes:
        spec: The `"provider/name"`.
        client: The client that the user gave, or None for the default one.
    """

    def __init__(self, spec: str, client: Any) -> None:
        self.spec, self.client = spec, client
        self.provider, _, self._name = spec.partition("/")
        self._sdk = _sdk_for(spec)
        if client is None:
            self._import_sdk()
        else:
            _check_client(spec, client)

    def __reduce__(self) -> tuple[type[Self], tuple[str, Any]]:
        """Leave out the default client, which holds a key and open connections."""
        return type(self), (self.spec, self.client)

    def __deepcopy__(self, memo: object) -> Self:
        """Share the client, as none can be copied."""
        return self

    def _import_sdk(self) -> Any:
        return require(self._sdk.module, self._sdk.package, self._sdk.package)

    @functools.cached_property
    def _default_client(self) -> Any:
        """It is made for the first request, so that making an agent needs no key."""
        return getattr(self._import_sdk(), self._sdk.client)()

    def send(
        self,
        system: str,
        messages: list[Any],
        tools: Any,
        *,
        settings: Data,
        next_settings: Data,
        stream: bool,
    ) -> Any:
        """Make one request, with the `next_settings` that earlier replies have asked for."""
        client = self._default_client if self.client is None else self.client
        request = Request(self._name, system, messages, tools, settings, next_settings, stream)
        return self._sdk.send(client, request)


def _sdks() -> dict[str, Sdk]:
    return {name: each.sdk for name, each in PROVIDERS.items() if each.sdk is not None}


def _sdk_for(spec: str) -> Sdk:
    provider, _, name = spec.partition("/")
    sdks = _sdks()
    if provider in sdks and name:
        return sdks[provider]
    hint = "" if provider in sdks else did_you_mean(provider, sdks)
    raise DefinitionError(
        f'A model is "provider/name", and {spec!r} is not{hint}. '
        f'The providers are {", ".join(sdks)}. For a compatible server, use "openai/name" '
        "with client=OpenAI(base_url=...); for any other, pass a Model."
    )


def _check_client(spec: str, client: Any) -> None:
    """Refuse a client of another kind. The message has only its type, as it may hold a key."""
    sdk = _sdk_for(spec)
    if _serves(client, sdk):
        return
    fitting = [f'"{name}/name"' for name, other in _sdks().items() if _serves(client, other)]
    advice = f" With this client, write the model as {' or '.join(fitting)}." if fitting else ""
    raise DefinitionError(
        f"The model {spec!r} needs a client that has {sdk.method}, and a "
        f"{type(client).__name__} is none. Pass client={sdk.module}.{sdk.client}(...).{advice}"
    )


def _serves(client: Any, sdk: Sdk) -> bool:
    method = client
    for name in sdk.method.split("."):
        method = getattr(method, name, None)
    return callable(method) and not isinstance(client, type)


def same_sdk(spec_a: str, spec_b: str) -> bool:
    """Tell whether one client can serve both of these `"provider/name"`s."""
    return _sdk_for(spec_a).module == _sdk_for(spec_b).module


def check_settings(model: Model | SdkModel, settings: Mapping[str, Any]) -> None:
    """Raise `DefinitionError` if `model` cannot take `settings`."""
    if settings.get("stream"):
        raise DefinitionError("Remove stream from the settings. To stream, give run on_text=.")
    if not settings or isinstance(model, SdkModel):
        return
    for name in ("complete", "stream"):
        method = getattr(model, name, None)
        if not callable(method):
            continue
        try:
            inspect.signature(method).bind("system", "messages", "tools", **settings)
        except TypeError as error:
            raise DefinitionError(
                "settings, from Agent or from prepare, go with a model that takes them as "
                f"keywords, not with a Model whose {name} {error}. Write "
                f"{name}(self, system, messages, tools, /, **settings)."
            ) from None


def request_function(
    model: Model | SdkModel, settings: Data, next_settings: Data, *, stream: bool
) -> Callable[[str, list[Any], Any], Any]:
    """Choose what makes the next request. A model that cannot stream answers whole."""
    check_settings(model, settings)
    if isinstance(model, SdkModel):
        return functools.partial(
            model.send, settings=settings, next_settings=next_settings, stream=stream
        )
    streaming = getattr(model, "stream", None)
    if stream and callable(streaming):
        return functools.partial(streaming, **settings)
    return functools.partial(model.complete, **settings)

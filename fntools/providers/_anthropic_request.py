"""An agent's request to Anthropic, and the two refusals that sending it again can cure."""

import inspect
from typing import Any

from fntools.providers._protocol import Request
from fntools.providers._reply import Data

_MAX_TOKENS = 16_384
"""The default. It includes the thinking, which current models do unasked."""
_ROOM_FOR_AN_ANSWER = 4096
_BINDING = "block_binding"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


def send(client: Any, request: Request) -> Any:
    if inspect.iscoroutinefunction(inspect.unwrap(client.messages.create)):
        return _send_async(client, request)
    while True:
        try:
            return _create(client, request)
        except Exception as error:
            request = _mended(request, error)


async def _send_async(client: Any, request: Request) -> Any:
    while True:
        try:
            return await _create(client, request)
        except Exception as error:
            request = _mended(request, error)


def _mended(request: Request, error: Exception) -> Request:
    """Give a request that avoids `error`, or raise it. Neither cure can apply twice."""
    if "Streaming is required" in str(error) and not request.stream:  # For a large max_tokens.
        return request._replace(stream=True)
    # Something before a thinking block has changed, as `prepare` may make it.
    is_stale = "bound to a different conversation" in str(error)
    if is_stale and _BINDING not in request.next_settings and _may_drop_thinking(request):
        request.next_settings[_BINDING] = {"prefix_mismatch_behavior": "drop_block"}
        return request
    raise error


def _create(client: Any, request: Request) -> Any:
    budget = _thinking(request).get("budget_tokens") or 0
    keywords: Data = {"max_tokens": max(_MAX_TOKENS, budget + _ROOM_FOR_AN_ANSWER)}
    keywords |= request.keywords(system=request.system)
    if _BINDING in request.next_settings and _may_drop_thinking(request):
        keywords |= _dropping_stale_thinking(client, request)
    container = request.next_settings.get("container")
    if container:
        own = request.settings.get("container")
        keywords["container"] = own | {"id": container} if isinstance(own, dict) else container
    return client.messages.create(model=request.model, messages=request.messages, **keywords)


def _thinking(request: Request) -> Data:
    """Give the user's settings for thinking. In the SDK, those of `extra_body` win."""
    extra_body = request.settings.get("extra_body") or {}
    given = extra_body.get("thinking") or request.settings.get("thinking") or {}
    return {"type": "adaptive", **given}


def _may_drop_thinking(request: Request) -> bool:
    """Tell whether the settings can take a rule for stale blocks, and have none of their own."""
    thinking = _thinking(request)
    return thinking["type"] in ("adaptive", "enabled") and not thinking.get(_BINDING)


def _dropping_stale_thinking(client: Any, request: Request) -> Data:
    """Give the keywords that have the server drop stale blocks. The user's own betas stay on."""
    headers = dict(request.settings.get("extra_headers") or {})
    name, betas = "anthropic-beta", None
    for key, value in [*getattr(client, "default_headers", {}).items(), *headers.items()]:
        if key.lower() == "anthropic-beta":
            name, betas = key, value
    headers[name] = f"{betas},{_BINDING_BETA}" if betas else _BINDING_BETA
    body = dict(request.settings.get("extra_body") or {})
    body["thinking"] = _thinking(request) | {_BINDING: request.next_settings[_BINDING]}
    return {"extra_headers": headers, "extra_body": body}

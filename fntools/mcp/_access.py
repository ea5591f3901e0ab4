"""Who may use a server over HTTP: checks of the token, and of the web page that asks."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Collection
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fntools.errors import DefinitionError


def guarded(
    app: ASGIApp, host: str, token: str | Literal[False] | None, origins: Collection[str]
) -> ASGIApp:
    """Put the checks before `app`. Raises `DefinitionError` if they would leave it open."""
    _check_token(token, host)
    allowed = _checked_origins(origins)

    def refusal(headers: Headers) -> Response | None:
        for origin in headers.getlist("origin"):
            if origin.lower() not in allowed and not _is_loopback(origin):
                return Response("This origin is not allowed.", 403)
        # A web page can point its own name at a loopback address.
        if token is None and not _is_loopback(f"//{headers.get('host')}"):
            return Response("This host is not served.", 421)
        if token and not _has_token(headers, token):
            return Response("A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def checked_app(scope: Scope, receive: Receive, send: Send) -> None:
        response = refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        if response is None:
            await app(scope, receive, send)
        else:
            await response(scope, receive, send)

    if not allowed:
        return checked_app
    # A browser first asks whether its page may call, and sends no token with that question.
    return CORSMiddleware(checked_app, allowed, allow_methods=["*"], allow_headers=["*"])


def _check_token(token: object, host: str) -> None:
    address = f"[{host}]" if ":" in host else host  # As a URL writes IPv6.
    if token is None and not _is_loopback(f"//{address}"):
        raise DefinitionError(
            f"On the host {host!r}, anyone who can reach this machine could call the tools. Give "
            "token=, or set FNTOOLS_TOKEN for the command. Behind a proxy that authenticates, "
            "give token=False, or --no-auth."
        )
    is_usable = isinstance(token, str) and re.fullmatch(r"[!-~]+", token)
    if not (is_usable or token is None or token is False):
        raise DefinitionError(
            "The token must be a string of ASCII characters that is not empty and has no spaces."
        )


def _checked_origins(origins: Collection[str]) -> list[str]:
    allowed = [str(each).lower().removesuffix("/") for each in origins]
    if not all(re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*@?#\s]+", each) for each in allowed):
        raise DefinitionError(
            'The origins must be a list such as ["https://app.example.com"], with no path and no '
            f"wildcard, not {origins!r}."
        )
    return allowed


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, sent = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(sent.strip().encode(), token.encode())

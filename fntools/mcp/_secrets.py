"""Keeping a connection's headers and variables out of its errors and logs.

The SDK, the system and the server may all quote them. Each connection has a thread of its own, on
which its errors are worded and its records are logged, so its secrets are kept with that thread.
"""

import logging
import re
import threading
from collections.abc import Iterable

from fntools._schema.secrets import is_secret_name

_SHORTEST_SECRET = 4
"""A shorter value, such as "1", is a part of too many messages."""
_LOGGERS = (
    "fntools",
    "client",
    "httpx2",
    "httpcore2.connection",
    "httpcore2.http11",
    "mcp.client.sse",
    "mcp.client.stdio",
    "mcp.client.streamable_http",
    "mcp.shared.jsonrpc_dispatcher",
)
_thread = threading.local()


def keep_secret(named_values: Iterable[tuple[str, str]], *, has_url: bool) -> None:
    """Hide these values in what this thread tells and logs from now on."""
    forms = set()
    for name, written in named_values:
        value = written.strip()
        is_plain_number = re.fullmatch(r"[\d.-]+", value) and not is_secret_name(name)
        if not is_plain_number and value.lower() not in ("true", "false"):
            token = value.rpartition(" ")[2]  # As in "Bearer …".
            forms |= {value, token, repr(value)[1:-1]}
    secrets = [form for form in forms if len(form) >= _SHORTEST_SECRET]
    _thread.secrets = sorted(secrets, key=len, reverse=True)
    _thread.cleans_logs = bool(secrets) or has_url
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_clean_record)


def without_secrets(text: str) -> str:
    # pydantic quotes the two ends of what it cannot read, so a secret there is not found whole.
    text = re.sub(r"(?s)\b\d+ validation errors? for union\[JSONRPC.*", "it is not MCP", text)
    text = re.sub(r"input_value=.*", "input_value=…]", text)
    for secret in _secrets():
        text = text.replace(secret, "…")
    return text


def without_keys(text: str) -> str:
    """Hide the secrets, and cut each URL down to its host, since any other part may be a key."""
    return re.sub(r"://(?:[^/\s]*@)?([^/?#\s]*)\S*", r"://\1", without_secrets(text))


def as_cause(error: BaseException | None) -> BaseException | None:
    """Give `error` for another to be raised from, unless it might quote a secret."""
    return None if _secrets() else error


def _secrets() -> list[str]:
    return getattr(_thread, "secrets", [])


def _clean_record(record: logging.LogRecord) -> bool:
    if getattr(_thread, "cleans_logs", False):
        record.msg = without_keys(record.getMessage())
        record.args = ()
        if record.exc_info:
            trace = record.exc_text or logging.Formatter().formatException(record.exc_info)
            record.exc_text = without_keys(trace)
            record.exc_info = None
    return True

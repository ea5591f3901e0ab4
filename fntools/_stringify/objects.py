"""The text of the objects whose `str` is not their data, or may show a secret."""

import contextlib
import functools
import inspect
import re
import types
from typing import Any

from fntools._records import media_type_of
from fntools._stringify.images import Pictures, may_be_picture
from fntools._stringify.notes import Notes
from fntools._support.classes import derives_from
from fntools._support.json_data import can_simplify
from fntools._support.text import safe_str
from fntools._values.exceptions import error_name
from fntools._values.iterator_kinds import is_async_iterator, is_iterator, is_query
from fntools._values.nested import layout_of
from fntools.errors import ToolError

_RESPONSES = ("httpx.Response", "httpx2.Response", "requests.Response")
_DEFAULT_ENCODINGS = (None, "utf-8", "ISO-8859-1")
"""What those assume where nobody has named one. requests takes all text for Latin-1."""
_PROCESSES = ("subprocess.CompletedProcess",)
_WORK_UNDER_WAY = ("_asyncio.Future", "asyncio.Future", "concurrent.Future", "subprocess.Popen")
"""Their `str` quotes a result, an exception or a command."""
_CODE = (types.FunctionType, types.MethodType, types.CoroutineType)


@functools.lru_cache(maxsize=512)
def is_described(kind: Any) -> bool:
    """Tell whether instances of `kind` are written by `describe`."""
    return issubclass(kind, BaseException) or derives_from(kind, _RESPONSES + _PROCESSES)


def describe(value: Any, pictures: Pictures | None, notes: Notes | None) -> str:
    """Return the text of an exception, an HTTP response or a finished process."""
    if isinstance(value, BaseException):
        return _masked(value) if notes is None else notes.tell(value)
    if derives_from(type(value), _PROCESSES):
        return _process(value)
    return f"HTTP status {value.status_code}\n{_body(value, pictures)}".removesuffix("\n")


def _masked(error: BaseException) -> str:
    """Tell an exception where there is no tool whose `on_error` could say more."""
    if isinstance(error, ToolError) and not error._is_refusal:
        return safe_str(error)
    return f"[Failed with {error_name(error)}.]"


def _process(process: Any) -> str:
    lines = [f"Exit status {process.returncode}"]
    for name, output in (("stdout", process.stdout), ("stderr", process.stderr)):
        if output:
            text = output.decode(errors="replace") if isinstance(output, bytes) else str(output)
            lines += [f"{name}:", text.replace("\r\n", "\n").removesuffix("\n")]
    return "\n".join(lines)


def _body(response: Any, pictures: Pictures | None) -> str:
    data = getattr(response, "_content", None)  # requests' `content` would read a stream.
    if not isinstance(data, bytes):
        return "" if hasattr(response, "_content") and data is None else "[The body was not read.]"
    if pictures is not None and media_type_of(data):
        return f"[image {pictures.add(data)}]"
    text = _decoded(data, response)
    if text is None or "\0" in text:
        return f"[A binary body of {len(data)} bytes cannot be shown.]"
    return text


def _decoded(data: bytes, response: Any) -> str | None:
    """Return the text of a body, or None if it has none."""
    if response.encoding in _DEFAULT_ENCODINGS:
        with contextlib.suppress(UnicodeError):
            return data.decode("utf-8-sig")
        content_type = response.headers.get("content-type", "").lower()
        if not re.search(r"^text/|json|xml\b", content_type):
            return None
        if "charset=" not in content_type:  # httpx would lose each letter beyond ASCII.
            return data.decode("cp1252", errors="replace")
    return str(response.text)


@functools.lru_cache(maxsize=512)
def may_query(kind: Any) -> bool:
    """Tell whether writing a `kind` may query a database, as the `str` of a Django row may."""
    return is_query(kind) or derives_from(kind, ("django.Model",))


def text_or_note(value: Any, notes: Notes | None) -> str:
    """Return the `str` of an object, or a note if that would say nothing of it."""
    kind: Any = type(value)
    if not _lacks_str(kind):
        return safe_str(value)
    if notes is not None:
        notes.advise(kind)
    return f"[An object of type {kind.__name__} cannot be shown.]"


@functools.lru_cache(maxsize=512)
def _lacks_str(kind: Any) -> bool:
    if issubclass(kind, _CODE) or derives_from(kind, _WORK_UNDER_WAY):
        return True
    if getattr(kind.__str__, "__module__", None) == "django.db.models.base":  # "Book object (1)"
        return True
    return bool(kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__)


@functools.lru_cache(maxsize=512)
def has_no_text(kind: Any) -> bool:
    """Tell whether the model gets only a note for an object of exactly the class `kind`."""
    if not _lacks_str(kind) or inspect.isabstract(kind):
        return False
    other_ways = (layout_of, can_simplify, may_be_picture, is_iterator, is_async_iterator)
    return not any(applies_to(kind) for applies_to in other_ways)

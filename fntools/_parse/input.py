"""Arguments in any form as text, and the limits on their size and depth."""

import contextlib
import json
import math
import sys
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import msgspec

from fntools._schema.shape import ValidationFailure
from fntools._support.json_data import Number, simplify, to_data
from fntools._support.text import safe_str, shorten

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
SURELY_SMALL = MAX_BYTES // 4
"""A string of this many characters is within the limit, whatever they are."""

TOO_DEEP = (
    f"the arguments are nested deeper than the limit of {MAX_DEPTH} levels. Send flatter ones."
)
NOT_UNICODE = "holds a lone surrogate, which is not valid Unicode. Send the character itself."

_SAFE_RECURSION = 3000
_SCALARS = frozenset((str, int, bool, type(None)))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def _simplify_exactly(value: Any) -> Any:
    return msgspec.Raw(value.text) if type(value) is Number else simplify(value)


_encode = msgspec.json.Encoder(enc_hook=_simplify_exactly).encode


def as_text(arguments: object) -> str:
    """Give `arguments` as valid Unicode within the size limit. A mapping becomes its JSON text."""
    try:
        if arguments is None:
            return "{}"
        if isinstance(arguments, str):
            _check_size(len(arguments))
            if not arguments.isascii():
                _check_size(len(arguments.encode()))
            return str.__str__(arguments)
        if not isinstance(arguments, bytes | bytearray | memoryview):
            arguments = _json(arguments)
        _check_size(len(arguments))
        return str(arguments, "utf-8")
    except UnicodeDecodeError as error:
        raise ValidationFailure(
            f"the arguments are not valid UTF-8, at byte {error.start}"
        ) from None
    except UnicodeEncodeError:
        raise ValidationFailure(f"the text {NOT_UNICODE}") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValidationFailure(
            "the arguments are larger than the limit of 16 MiB. Send less in one call."
        )


def quick_text(arguments: dict[str, Any]) -> str | None:
    """Encode a dict without looking through it first. Returns None if `as_text` must decide."""
    if sys.getrecursionlimit() > _SAFE_RECURSION:  # A dict that holds itself would crash Python.
        return None
    try:
        text = _encode(arguments).decode()
        # msgspec writes NaN as null, so only then does it take a look.
        is_faithful = "null" not in text or _is_ordinary(arguments, 1)
    except Exception:
        return None
    return text if is_faithful and len(text) < SURELY_SMALL else None


def _json(arguments: object) -> bytes:
    try:
        is_ordinary = _is_ordinary(arguments, 1)
        if not is_ordinary:
            arguments = to_data(arguments, keep=(Number,))
            is_ordinary = _is_ordinary(arguments, 1)
        if is_ordinary:
            with contextlib.suppress(UnicodeEncodeError):
                return _encode(arguments)
        # msgspec would write NaN as null, which means "omitted" here. This keeps it visible.
        return json.dumps(to_data(arguments)).encode()
    except RecursionError:
        raise ValidationFailure(TOO_DEEP) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValidationFailure(
            f"the arguments are not JSON: {shorten(safe_str(error), 200)}"
        ) from None


def _is_ordinary(value: Any, depth: int) -> bool:
    """Tell whether `value` holds only JSON's types and finite numbers. Refuse too deep a one."""
    kind = type(value)
    if kind is float or kind is Number:
        return math.isfinite(value)
    if kind is dict or isinstance(value, Mapping):
        value = value.values()
    elif not isinstance(value, list | tuple):
        return kind in _SCALARS
    if depth > MAX_DEPTH:
        raise ValidationFailure(TOO_DEEP)
    ordinary = True
    for item in value:
        if type(item) not in _SCALARS and not _is_ordinary(item, depth + 1):
            ordinary = False
    return ordinary


def check_depth(text: str, limit: int = MAX_DEPTH) -> None:
    """Refuse deep JSON before any recursive parser meets it: some overflow the stack."""
    if len(text) <= limit or text.count("[") + text.count("{") <= limit:
        return
    without_escapes = text.encode("utf-8", "replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes_and_brackets = without_escapes.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(quotes_and_brackets.split(b'"')[::2])
    steps = outside_strings.translate(_STEPS)  # As signed bytes, 1 to open and -1 to close.
    opens_too_many = b"\x01" * (limit + 1) in steps
    if opens_too_many or max(accumulate(memoryview(steps).cast("b")), default=0) > limit:
        raise ValidationFailure(TOO_DEEP)

"""Any value as text. Nothing here raises, and nothing imports the libraries that it knows of."""

import io
import json
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from fntools._support.json_data import simplify
from fntools._support.text import encodable, safe_str

_MAX_ITEMS = 100_000  # Of an iterator, which may never end.
_MAX_DEPTH = 50  # Of a value that msgspec refused, perhaps because it holds itself.


def _is_table(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "columns") and (hasattr(kind, "to_csv") or hasattr(kind, "write_csv"))


def _has_labels(frame: Any) -> bool:
    """Whether a pandas index says more than the position of each row."""
    return any(frame.index.names) or frame.index.tolist() != list(range(len(frame)))


def _table(frame: Any) -> str:
    is_pandas = hasattr(frame, "to_csv")
    rows = (
        frame.to_csv(index=_has_labels(frame), lineterminator="\n")
        if is_pandas
        else frame.write_csv()
    )
    return f"{len(frame)} row{'' if len(frame) == 1 else 's'}\n{rows}".rstrip("\n")


def _convert(value: Any) -> Any:
    """A step towards JSON, or a TypeError if `value` has nothing better than its `str`."""
    kind = type(value)
    if kind.__name__ in ("NaTType", "NAType"):
        return None
    if _is_table(value):
        return _table(value)
    if hasattr(kind, "to_frame") and hasattr(kind, "to_dict"):  # A pandas Series.
        if not value.index.is_unique:
            return _table(value.to_frame())
        return value.to_dict() if _has_labels(value) else value.tolist()
    if hasattr(kind, "model_dump"):
        try:
            return value.model_dump(mode="json")
        except Exception:
            return value.model_dump()
    if kind.__name__ == "Row" and hasattr(kind, "keys"):  # From sqlite3.
        return dict(value)
    if isinstance(value, Iterator | range) and not isinstance(value, io.IOBase):
        items = list(islice(value, _MAX_ITEMS + 1))
        return items if len(items) <= _MAX_ITEMS else [*items[:-1], "… and more"]
    return simplify(value)


def _hook(value: Any) -> Any:
    try:
        return _convert(value)
    except Exception:
        return safe_str(value)


encode = msgspec.json.Encoder(enc_hook=_hook).encode
_NATIVE = frozenset((dict, list, tuple, int, bool, type(None)))


def stringify(value: Any) -> str:
    """A `str` as it is, other values as compact JSON, and the rest by `str`."""
    if isinstance(value, str):
        return encodable(str.__str__(value))
    try:
        if type(value) in _NATIVE:
            return encode(value).decode()
        return _stringify_object(value)
    except Exception:
        try:
            return encodable(
                json.dumps(_sanitize(value, ()), ensure_ascii=False, separators=(",", ":"))
            )
        except Exception:
            return encodable(safe_str(value))


def _stringify_object(value: Any) -> str:
    if getattr(value, "shape", None) == () and hasattr(value, "dtype"):  # A NumPy scalar.
        return stringify(simplify(value))
    if isinstance(value, float):  # On its own, null would read as "no result".
        return encode(value).decode() if math.isfinite(value) else json.dumps(float(value))
    if isinstance(value, bytes | bytearray):
        text = value.decode("utf-8", "replace")
        if "\ufffd" not in text and "\0" not in text:
            return text
    if _is_table(value):
        return encodable(_table(value))
    unknown = []

    def hook(inner: Any) -> Any:
        try:
            return _convert(inner)
        except Exception:
            unknown.append(inner)
            return safe_str(inner)

    text = msgspec.json.encode(value, enc_hook=hook).decode()
    return encodable(safe_str(value)) if unknown and unknown[0] is value else text


def _sanitize(value: Any, parents: tuple[int, ...]) -> Any:
    """`value` as writable data, despite odd keys, cycles, surrogates or huge integers."""
    if isinstance(value, str):
        return value
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return "…"
    parents = (*parents, id(value))
    if isinstance(value, dict):
        return {_key(key): _sanitize(item, parents) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_sanitize(item, parents) for item in value]
    try:
        return msgspec.json.decode(encode(value))
    except Exception:
        if isinstance(value, int):
            import decimal

            return f"{decimal.Decimal(value):f}" if value.bit_length() < 500_000 else hex(value)
        fields = getattr(value, "__struct_fields__", None) or getattr(
            value, "__dataclass_fields__", ()
        )
        inner = {name: getattr(value, name, None) for name in fields} if fields else _hook(value)
        return _sanitize(inner, parents)


def _key(key: Any) -> str:
    return key if isinstance(key, str) else stringify(key).strip('"')


def cap(text: str, limit: int) -> str:
    """The head and the tail of `text`, with a note of how much was cut between them."""
    note = "\n[… {} characters cut …]\n"
    room = limit - len(note.format(len(text)))
    kept = room if room >= 16 else limit
    tail = kept // 3
    return text[: kept - tail] + note.format(len(text) - kept) + text[len(text) - tail :]

"""Finding the pictures in a tool's value."""

import io
from typing import Any

from fntools._types import Image, media_type_of

NEVER_PICTURES = frozenset((str, int, float, bool, dict, type(None)))


def _may_be_picture(kind: type) -> bool:
    if kind in NEVER_PICTURES:
        return False
    known = issubclass(kind, Image | bytes | bytearray)
    return known or hasattr(kind, "_repr_png_") or hasattr(kind, "savefig")


def _picture(value: Any) -> Image | None:
    if isinstance(value, Image):
        return value
    try:
        data = value if isinstance(value, bytes | bytearray) else _drawn(value)
        return Image(bytes(data)) if data and media_type_of(data) else None
    except Exception:  # A figure that cannot be drawn is still a value, and has a text.
        return None


def _drawn(value: Any) -> bytes | None:
    if hasattr(value, "savefig"):
        buffer = io.BytesIO()
        value.savefig(buffer, format="png")
        return buffer.getvalue()
    data = value._repr_png_() or getattr(value, "_repr_jpeg_", lambda: None)()
    # IPython adds metadata, and may use base64.
    data = data[0] if isinstance(data, tuple) else data
    if isinstance(data, str):
        import base64

        return base64.b64decode(data)
    return bytes(data) if data else None


def split_images(value: Any) -> tuple[list[Any], tuple[Image, ...]] | None:
    """The other items of `value` and its pictures, or None if it has no picture."""
    items = value if type(value) in (list, tuple) else (value,)
    # By the set of types, as a look at each item would halve the speed of a long list.
    if not any(map(_may_be_picture, set(map(type, items)))):
        return None
    pictures = [_picture(item) if _may_be_picture(type(item)) else None for item in items]
    rest = [item for item, picture in zip(items, pictures, strict=True) if picture is None]
    images = tuple(filter(None, pictures))
    return (rest, images) if images else None

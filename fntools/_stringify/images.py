"""Recognising and drawing the pictures in a tool's value."""

import base64
import functools
import io
from typing import Any

from fntools._records import Image, media_type_of
from fntools._support.classes import derives_from
from fntools._values.survey import Survey

_MCP_HELPERS = ("mcp.Image", "fastmcp.Image")
_MCP_BLOCKS = ("mcp.ImageContent", "mcp_types.ImageContent")
_AGENTS_OUTPUTS = ("agents.ToolOutputImage",)


@functools.lru_cache(maxsize=512)
def may_be_picture(kind: Any) -> bool:
    """Tell whether instances of `kind` can be pictures."""
    if issubclass(kind, Image | bytes | bytearray):
        return True
    if derives_from(kind, _MCP_HELPERS + _MCP_BLOCKS + _AGENTS_OUTPUTS):
        return True
    return any(hasattr(kind, name) for name in ("_repr_png_", "savefig", "get_figure"))


def has_pictures(found: Survey) -> bool:
    """Tell whether a surveyed value may hold a picture. Nothing is drawn."""
    for kind in filter(may_be_picture, found.by_type):
        is_bytes = issubclass(kind, bytes | bytearray)
        if not is_bytes or any(map(media_type_of, found.by_type[kind])):
            return True
    return False


class Pictures:
    """The pictures of one result, in the order in which they were found."""

    def __init__(self) -> None:
        self.images: list[Image] = []
        # Each source is kept beside its number, so that its id is not used again.
        self._numbers: dict[int, tuple[Any, int]] = {}

    def add(self, value: Any) -> int | None:
        """Take `value` if it is a picture, and return its number. A figure is drawn only once."""
        kind: Any = type(value)
        if not may_be_picture(kind):
            return None
        try:
            source = _whole_figure(value)
            if id(source) in self._numbers:
                _, number = self._numbers[id(source)]
                return number
            image = _as_image(source)
        except Exception:  # A figure that cannot be drawn is still a value, and has a text.
            return None
        if image is None:
            return None
        self.images.append(image)
        self._numbers[id(source)] = source, len(self.images)
        return len(self.images)

    def add_item(self, item: Any) -> int | None:
        """Do as `add`, for an item of a returned list. No number marks its place, so it repeats."""
        if isinstance(item, Image | bytes | bytearray):
            self._numbers.pop(id(item), None)
        return self.add(item)


def _whole_figure(value: Any) -> Any:
    """Return the figure of matplotlib's axes, lines and other parts, or else `value`."""
    if hasattr(value, "savefig") or hasattr(value, "_repr_png_"):
        return value
    return value.get_figure().figure if hasattr(value, "get_figure") else value


def _as_image(value: Any) -> Image | None:
    if isinstance(value, Image):
        return value
    if derives_from(type(value), _MCP_HELPERS):
        value = value.to_image_content()
    if derives_from(type(value), _MCP_BLOCKS):
        return Image(base64.b64decode(value.data), value.mime_type)
    if derives_from(type(value), _AGENTS_OUTPUTS):
        return _from_data_url(value.image_url or "")
    data = value if isinstance(value, bytes | bytearray) else _draw(value)
    return Image(bytes(data)) if data and media_type_of(data) else None


def _from_data_url(url: str) -> Image | None:
    """Return the picture that `url` holds. Any other address is not fetched."""
    head, is_base64, data = url.partition(";base64,")
    if not (head.startswith("data:") and is_base64):
        return None
    return Image(base64.b64decode(data), head.removeprefix("data:"))


def _draw(value: Any) -> bytes | None:
    if hasattr(value, "savefig"):
        buffer = io.BytesIO()
        value.savefig(buffer, format="png")
        return buffer.getvalue()
    data = value._repr_png_()
    if not data and hasattr(value, "_repr_jpeg_"):
        data = value._repr_jpeg_()
    if isinstance(data, tuple):  # IPython adds metadata, and may use base64.
        data = data[0]
    if isinstance(data, str):
        return base64.b64decode(data)
    return bytes(data) if data else None

"""What a provider is sent: a prompt, a result's text, and the pictures that the provider takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from fntools._records import Image, ToolResult, media_type_of
from fntools.errors import DefinitionError
from fntools.providers._picture_size import picture_size
from fntools.providers._reply import Data

Parts: TypeAlias = Sequence[str | Image]
"""The texts and pictures of a prompt, in their order."""

BYTES_IN_5_MIB_OF_BASE64 = 5 * 2**20 * 3 // 4


class PictureLimits(NamedTuple):
    """What a provider takes. One picture beyond these would make the whole request fail."""

    types: tuple[str, ...] = ("image/png", "image/jpeg", "image/gif", "image/webp")
    bytes: float = math.inf
    pixels: float = math.inf
    """On the longer side."""
    per_turn: float = math.inf
    bytes_per_turn: float = math.inf


ANY_PROVIDER = PictureLimits()


class Content(NamedTuple):
    result: ToolResult
    text: str
    images: list[Image]


def user_message(text: str) -> Data:
    """Write a prompt as most providers take it."""
    return {"role": "user", "content": text}


def text_of(parts: Parts) -> str:
    """Join the texts of a prompt as paragraphs, for a format that takes only one."""
    return "\n\n".join(part for part in parts if isinstance(part, str))


def checked_pictures(parts: Parts, limits: PictureLimits) -> list[Image]:
    """Give the pictures of a prompt, or raise `DefinitionError` if one would be refused."""
    images = [part for part in parts if isinstance(part, Image)]
    size = 0
    for shown, image in enumerate(images):
        note = _refusal(image, limits, shown, size)
        if note:
            raise DefinitionError(f"The provider would refuse picture {shown + 1}. {note}")
        size += len(image.data)
    return images


def prompt_blocks(
    parts: Parts, limits: PictureLimits, image_block: Callable[[Image], Data], **text_keys: str
) -> list[Data]:
    """Write each part of a prompt as a block. That of a text has `text_keys` beside "text"."""
    checked_pictures(parts, limits)
    return [
        image_block(part) if isinstance(part, Image) else {**text_keys, "text": part}
        for part in parts
    ]


def contents(
    results: Iterable[ToolResult], *, marks_errors: bool, limits: PictureLimits = ANY_PROVIDER
) -> Iterator[Content]:
    """Give the content of each result. A picture that would be refused becomes a note.

    Args:
        results: The results of one turn.
        marks_errors: Whether the format has a flag for errors. Such formats refuse blank text.
        limits: The provider's limits on pictures.
    """
    shown = size = 0
    for result in results:
        text = result.text
        if result.is_error and not marks_errors:
            text = f"Error: {text}"
        images = []
        for image in result.images:
            note = _refusal(image, limits, shown, size)
            if note:
                text += f"\n[{note}]"
            else:
                images.append(image)
                shown += 1
                size += len(image.data)
        if marks_errors and not text.strip():
            text = "(no output)"
        yield Content(result, text, images)


def content(result: ToolResult, *, marks_errors: bool) -> tuple[str, list[Image]]:
    """Give the text and the pictures of one result, for a provider that is not known."""
    _, text, images = next(contents([result], marks_errors=marks_errors))
    return text, images


def _refusal(image: Image, limits: PictureLimits, shown: int, shown_bytes: int) -> str | None:
    size = len(image.data)
    if image.media_type not in limits.types:
        return f"An image of type {image.media_type} cannot be shown."
    if media_type_of(image.data) is None:
        return f"An image cannot be shown: its data is not {image.media_type}."
    if size > limits.bytes:
        return f"An image of {size:,} bytes cannot be shown: the limit is {limits.bytes:,} bytes."
    width, height = picture_size(image.data) if limits.pixels < math.inf else (0, 0)
    if max(width, height) > limits.pixels:
        return (
            f"An image of {width} by {height} pixels cannot be shown: the limit is "
            f"{limits.pixels} pixels a side."
        )
    if shown >= limits.per_turn:
        return f"An image cannot be shown: there are too many, and the limit is {limits.per_turn}."
    if shown_bytes + size > limits.bytes_per_turn:
        return f"An image cannot be shown: all together may have {limits.bytes_per_turn:,} bytes."
    return None

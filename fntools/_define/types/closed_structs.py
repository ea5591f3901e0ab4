"""Telling whether msgspec can decode straight into the user's Struct, with no mirror between."""

from __future__ import annotations

from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from fntools._define.signature.hidden import UNIONS
from fntools._define.types.metadata import LIMIT_NAMES, is_field_info
from fntools._schema.shape import Shape


def decodes_alike(cls: Any, shapes: list[Shape]) -> bool:
    """Tell whether msgspec would accept the same text for `cls` as for a mirror of `shapes`."""
    config = cls.__struct_config__
    # msgspec lets a tag be left out, and does not raise what `__post_init__` raised.
    if not config.forbid_unknown_fields or config.tag is not None or hasattr(cls, "__post_init__"):
        return False
    if any(shape.build for shape in shapes) or any(map(is_field_info, cls.__struct_defaults__)):
        return False
    try:
        fields = msgspec.structs.fields(cls)
        pairs = zip(fields, shapes, strict=True)
        if any(_normalize(field.type) != _normalize(shape.decoded_type) for field, shape in pairs):
            return False
        msgspec.json.Decoder(cls)
    except (NameError, TypeError, ValueError):  # It cannot see classes local to a function, say.
        return False
    return True


def _normalize(annotation: Any) -> Any:
    """Reduce a type to what decides how msgspec decodes it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        metas = [each for each in arguments[1:] if isinstance(each, msgspec.Meta)]
        limits = {(name, getattr(meta, name)) for meta in metas for name in (*LIMIT_NAMES, "tz")}
        set_limits = frozenset(limit for limit in limits if limit[1] is not None)
        return (_normalize(arguments[0]), set_limits) if set_limits else _normalize(arguments[0])
    if origin in UNIONS:
        return frozenset(map(_normalize, arguments))
    if origin is Literal:
        return origin, frozenset(arguments)
    if origin is not None:
        return origin, *map(_normalize, arguments)
    return type(None) if annotation is None else annotation

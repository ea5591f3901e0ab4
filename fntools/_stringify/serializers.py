"""The plain serializers of a pydantic model. `exclude` does not reach what they return."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

WHOLE_MODEL = ""
"""Stands in place of a field's name for the serializer of a model."""


@functools.lru_cache(maxsize=512)
def plain_serializers(kind: Any) -> dict[str, str | Callable[..., Any]]:
    """Map each field that has one to the function, or to the name of the method."""
    found = {}
    for name, field in kind.__pydantic_fields__.items():
        for marker in field.metadata:
            if type(marker).__name__ == "PlainSerializer":
                found[name] = marker.func
    for each in kind.__pydantic_decorators__.field_serializers.values():
        names = kind.__pydantic_fields__ if "*" in each.info.fields else each.info.fields
        if each.info.mode == "plain":
            found.update(dict.fromkeys(names, each.cls_var_name))
    for each in kind.__pydantic_decorators__.model_serializers.values():
        if each.info.mode == "plain":
            found = {WHOLE_MODEL: each.cls_var_name}
    return found


def output_of(model: Any, name: str) -> Any:
    """Return the objects that a plain serializer gives pydantic, or None if it cannot be called."""
    kind: Any = type(model)
    serializer = plain_serializers(kind)[name]
    function = getattr(model, serializer) if isinstance(serializer, str) else serializer
    arguments = () if name == WHOLE_MODEL else (getattr(model, name),)
    info = SimpleNamespace(mode="json", context=None, field_name=name)
    for attempt in (arguments, (*arguments, info)):
        try:
            return function(*attempt)
        except Exception:
            continue
    return None

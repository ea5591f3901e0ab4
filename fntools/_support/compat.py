"""Reading signatures and classes without evaluating their annotations, on every Python."""

import inspect
import sys
from typing import Any

import msgspec

NO_DEFAULT: Any = inspect.Parameter.empty

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Any, *, follow_wrapped: bool = True) -> inspect.Signature:
        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )

    def own_annotations(cls: type) -> dict[str, Any]:
        return get_annotations(cls, format=Format.FORWARDREF)
else:
    signature_of = inspect.signature
    own_annotations = inspect.get_annotations


def struct_fields(cls: Any) -> dict[str, dict[str, Any]]:
    """Each field of a Struct class, as the keywords of the `msgspec.field` that describes it."""
    names = cls.__struct_fields__
    fields = {
        name: {"name": key} for name, key in zip(names, cls.__struct_encode_fields__, strict=True)
    }
    for name, default in zip(reversed(names), reversed(cls.__struct_defaults__), strict=False):
        if type(default).__module__.startswith("msgspec") and hasattr(default, "factory"):
            fields[name]["default_factory"] = default.factory
        elif default is not msgspec.NODEFAULT:
            fields[name]["default"] = default
    return fields

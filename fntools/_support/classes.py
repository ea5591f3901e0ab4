"""Recognising the classes of other libraries, without importing those."""

from collections.abc import Collection


def package_of(module: str) -> str:
    return module.partition(".")[0]


def derives_from(kind: type, names: Collection[str]) -> bool:
    """Tell whether `kind` or a base is among `names`. Each is a top package and a class: `a.B`."""
    own_names = (f"{package_of(str(base.__module__))}.{base.__name__}" for base in kind.__mro__)
    return any(name in names for name in own_names)

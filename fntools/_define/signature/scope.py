"""Evaluating postponed annotations where they were written."""

from __future__ import annotations

import builtins
import contextlib
import inspect
import sys
import typing
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any, ForwardRef, TypeAlias, TypeVar

import msgspec

from fntools.errors import DefinitionError

Evaluated: TypeAlias = dict[tuple[type | None, str], Any]
"""Annotations by their class and text. A tool keeps them, as it outlives the frames around it."""


class Unresolved(msgspec.Struct, eq=False):
    """Stands for an annotation that only type checkers can read, such as an undefined name.

    That matters only if the model must supply the value, and no given schema describes it.
    """

    reason: str

    def __repr__(self) -> str:
        return "?"

    def __getattr__(self, attribute: str) -> Unresolved:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return self

    def __call__(self, *args: object, **kwargs: object) -> Unresolved:
        return self

    __getitem__ = __call__

    def __iter__(self) -> Iterator[Unresolved]:
        raise NameError(self.reason)  # By `__getitem__`, the items of `*Ts` would never end.

    def __or__(self, other: Any) -> Any:
        return typing.Union[self, other]  # noqa: UP007

    __ror__ = __or__

    def error(self) -> DefinitionError:
        return DefinitionError(
            f"{self.reason}. Make it work at run time, outside `if TYPE_CHECKING`; or describe "
            "the arguments with tool(fn, parameters=schema); or, if the model must not set it, "
            "mark the parameter Hidden[...]."
        )


class Scope(msgspec.Struct, eq=False):
    """The names that the annotations of a function or class can see."""

    owner: Any
    evaluated: Evaluated
    typevars: dict[Any, Any] = {}
    pydantic: bool = False
    """Whether pydantic validates these fields itself afterwards."""

    def __getitem__(self, name: str) -> Any:
        for names in self.namespaces():
            if name in names:
                return names[name]
        return Unresolved(f"the name {name!r} is not defined when the tool is made")

    def resolve(self, annotation: Any) -> Any:
        """Evaluate the outermost text of `annotation`, and fill in its type variables."""
        for _ in range(3):  # Text may be quoted again, under `from __future__ import annotations`.
            if isinstance(annotation, ForwardRef):
                annotation = annotation.__forward_arg__
            if isinstance(annotation, str):
                annotation = self._evaluate(annotation)
        if isinstance(annotation, TypeVar):
            return self.typevars.get(annotation, annotation)
        if self.typevars and typing.get_origin(annotation):
            variables = getattr(annotation, "__parameters__", ())
            if variables:
                return annotation[tuple(self.typevars.get(each, each) for each in variables)]
        return annotation

    def _evaluate(self, text: str) -> Any:
        key = (self.owner if isinstance(self.owner, type) else None, text)
        if key not in self.evaluated:
            try:
                # The text is the programmer's annotation, never anything that a model sent.
                self.evaluated[key] = eval(text, self._globals(), self)  # type: ignore[arg-type]
            except Exception as error:
                reason = f"the annotation {text!r} does not work: {error}"
                if "Hidden" in text:  # A given schema must not hand this parameter to the model.
                    raise DefinitionError(reason) from None
                self.evaluated[key] = Unresolved(reason)
        return self.evaluated[key]

    def _globals(self) -> dict[str, Any]:
        if inspect.ismodule(self.owner):
            return vars(self.owner)
        module = sys.modules.get(getattr(self.owner, "__module__", None) or "")
        of_module = vars(module) if module else {}
        return getattr(self.owner, "__globals__", None) or of_module

    def namespaces(self) -> Iterator[Mapping[str, Any]]:
        """Yield the places to look for a name, from the inside out."""
        owner, module = self.owner, self._globals()
        yield {each.__name__: each for each in getattr(owner, "__type_params__", ())}
        if isinstance(owner, type):
            yield {owner.__name__: owner, **_types_in(vars(owner))}
        elif inspect.isfunction(owner) and owner.__closure__:
            for name, cell in zip(owner.__code__.co_freevars, owner.__closure__, strict=True):
                with contextlib.suppress(ValueError):  # Not assigned yet.
                    yield {name: cell.cell_contents}
        qualname = getattr(owner, "__qualname__", "")
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            place = frame.f_code.co_qualname
            if frame.f_globals.get("__name__") == getattr(owner, "__module__", None):
                if qualname.startswith(f"{place}.<locals>."):
                    yield frame.f_locals
                elif qualname.startswith(f"{place}."):  # A class body that is still running.
                    yield _types_in(frame.f_locals)
            frame = frame.f_back
        outer = module.get(qualname.partition(".")[0])
        if isinstance(outer, type):
            yield _types_in(vars(outer))
        yield module
        yield vars(builtins)
        yield {"typing": typing}  # `make_dataclass` writes "typing.Any" for a field with no type.


def _types_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Keep only the types in a class body, so that a field called `date` hides no type."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, type) or typing.get_origin(value)
    }

"""Testing tools: a stand-in for a model, `check` for mistakes, and `evaluate` on a model."""

from importlib import import_module
from typing import TYPE_CHECKING

from fntools.testing._scripted import ScriptedModel

__all__ = ["CheckReport", "Evaluation", "Finding", "ScriptedModel", "Trial", "check", "evaluate"]

_LAZY_HOMES = {
    "CheckReport": "_findings",
    "Evaluation": "_trials",
    "Finding": "_findings",
    "Trial": "_trials",
    "check": "_check",
    "evaluate": "_evaluate",
}

if TYPE_CHECKING:
    from fntools.testing._check import check
    from fntools.testing._evaluate import evaluate
    from fntools.testing._findings import CheckReport, Finding
    from fntools.testing._trials import Evaluation, Trial
else:

    def __getattr__(name):
        """Load the rest on first use, so that importing `ScriptedModel` stays quick."""
        if name not in _LAZY_HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})

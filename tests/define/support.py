"""Helpers for the tests of annotations."""

import sys
from types import FunctionType

from fntools import tool


def echo(v, _other=0):
    return v


def taking(annotation, **options):
    """Make a tool that returns its argument `v`, annotated as if in the caller's module."""
    function = FunctionType(echo.__code__, sys._getframe(1).f_globals, argdefs=echo.__defaults__)
    function.__annotations__ = {"v": annotation, "_other": int}
    return tool(function, **options)

"""Reprs, transcripts, and HTML for notebooks. It imports none of its users."""

from fntools._display.records import requests_html, result_html, run_html, turn_html
from fntools._display.tools import ToolView, registry_html, tool_html, tool_repr

__all__ = [
    "ToolView",
    "registry_html",
    "requests_html",
    "result_html",
    "run_html",
    "tool_html",
    "tool_repr",
    "turn_html",
]

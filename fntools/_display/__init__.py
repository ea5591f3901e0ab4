"""Reprs, transcripts, and HTML for notebooks. It imports none of its users."""

from fntools._display.records import conversation_html, requests_html, result_html
from fntools._display.tools import ToolView, registry_html, tool_html, tool_repr

__all__ = [
    "ToolView",
    "conversation_html",
    "registry_html",
    "requests_html",
    "result_html",
    "tool_html",
    "tool_repr",
]

"""Threads, event loops and waiting. Nothing here knows of tools."""

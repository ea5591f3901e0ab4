"""A file of tools, for the other examples and for the command line.

fntools list examples/tools.py
fntools call examples/tools.py days_between '{"start": "2030-01-01", "end": "2030-03-01"}'
fntools serve examples/tools.py
"""

import datetime

from fntools import tool


@tool
def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


@tool
def days_between(start: datetime.date, end: datetime.date) -> int:
    """Count the days from one date to another.

    Args:
        start: The earlier date.
        end: The later date.
    """
    return (end - start).days

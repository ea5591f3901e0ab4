"""Numbers that a float cannot hold, and that it would turn into whole ones."""

import contextlib
import math
from typing import Any


def is_rounded_to_whole(number: float, text: str) -> bool:
    """Tell whether `number`, which was read from `text`, is a whole number that was not sent."""
    if not number.is_integer() or text == repr(number):
        return False
    from decimal import Decimal, InvalidOperation

    try:
        return Decimal(text) not in (int(number), Decimal(repr(number)))
    except InvalidOperation:  # The exponent is beyond even a Decimal.
        return True


def strict_float(text: str) -> float:
    """Read a float. Raise `ValueError` if it is out of range, or is rounded to a whole number."""
    number = float(text)
    if number % 1 > 0:
        return number
    if math.isinf(number) or is_rounded_to_whole(number, text):
        raise ValueError("Number out of range")
    return number


def float_or_decimal(text: str) -> Any:
    """Do as `strict_float`, but give a number that would be rounded as a `Decimal`."""
    try:
        return strict_float(text)
    except ValueError:
        from decimal import Decimal, InvalidOperation

        if math.isfinite(float(text)):
            with contextlib.suppress(InvalidOperation):
                return Decimal(text)
        raise

from __future__ import annotations

from datetime import date as calendar_day
from typing import TypedDict


class Dated(TypedDict):
    day: calendar_day

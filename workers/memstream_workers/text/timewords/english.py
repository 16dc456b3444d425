"""The English words that the other languages are put into."""

import re
from collections.abc import Callable

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
UNITS = ("minute", "hour", "day", "week", "month", "year")

Rule = tuple[str, str | Callable[[re.Match[str]], str]]
"""A pattern, and what replaces it."""

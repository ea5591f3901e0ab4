"""Repair of unambiguous mistakes, in the text and in the values."""

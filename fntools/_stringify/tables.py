"""Writing a DataFrame of pandas or Polars as CSV, without the part that the cap would cut."""

import json
import math
import sys
from collections.abc import Callable
from typing import Any

from fntools._stringify.conversions import has_labels, is_array, is_table
from fntools._stringify.excerpts import join
from fntools._stringify.objects import has_no_text, is_described
from fntools._values.nested import layout_of
from fntools._values.survey import Survey

FEW_CELLS = 10_000
"""A table or an array of at most this many cells is written whole."""
_CELLS_PER_TABLE = 500
"""About how many cells take as long to write as an empty table does."""


def has_many_cells(found: Survey) -> bool:
    """Tell whether the tables and arrays in a surveyed value take a noticeable time to write."""
    tables = found.objects(is_table)
    shapes = (getattr(each, "shape", ()) for each in tables + found.objects(is_array))
    try:
        cells = sum(map(math.prod, shapes)) + _CELLS_PER_TABLE * len(tables)
        return bool(cells > FEW_CELLS)
    except Exception:  # It only looks like an array.
        return False


def write_table(
    frame: Any,
    limit: int,
    may_use_str: Callable[[Any], bool],
    write: Callable[[Any], str],
    escape: Callable[[str], str],
) -> str:
    """Return the row count of a table, and then its CSV.

    Args:
        frame: The table.
        limit: The cap.
        may_use_str: Tells whether the `str` of a cell, a label or a list of them may be shown.
        write: Gives the JSON of any other.
        escape: Writes a part of the text for the place where it will stand.
    """
    count, width = len(frame), len(frame.columns)
    is_pandas = hasattr(frame, "to_csv")
    with_labels = is_pandas and has_labels(frame)

    def rows(start: int, stop: int) -> str:
        if is_pandas:
            part = _with_safe_cells(frame.iloc[start:stop], may_use_str, write)
            text = part.to_csv(index=with_labels, header=start == 0, lineterminator="\n")
        else:
            text = frame[start:stop].write_csv(include_header=start == 0)
        return escape(text.removesuffix("\n"))

    is_whole = count * width <= FEW_CELLS or limit == sys.maxsize
    lines = rows(0, count) if is_whole else join(count, rows, escape("\n"), limit)
    heading = f"{count} row{'' if count == 1 else 's'}"
    if not width and not with_labels:
        return heading
    return escape(f"{heading}\n") + lines


def _with_safe_cells(
    frame: Any, may_use_str: Callable[[Any], bool], write: Callable[[Any], str]
) -> Any:
    """Return a pandas table with JSON in place of the containers whose `str` must not be shown."""

    def is_safe(array: Any) -> bool:
        if array.dtype.kind != "O":
            return True
        cells = array.tolist()
        return not any(map(may_spoil_str, set(map(type, cells)))) or may_use_str(cells)

    def safe_cell(cell: Any) -> Any:
        if may_use_str(cell):
            return cell
        text = write(cell)
        return json.loads(text) if text.startswith('"') else text  # A note needs no quotes.

    if not is_safe(frame.index):
        frame = frame.rename(index=safe_cell)
    if not is_safe(frame.columns):
        frame = frame.rename(columns=safe_cell)
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if dtype.kind != "O":
            continue
        column = frame.iloc[:, position]
        if not is_safe(column):
            frame = frame.copy(deep=False)
            frame.isetitem(position, column.astype(object).map(safe_cell))
    return frame


def may_spoil_str(kind: Any) -> bool:
    """Tell whether an instance of `kind` must be looked at before its `str` is shown."""
    return layout_of(kind) is not None or is_table(kind) or is_described(kind) or has_no_text(kind)

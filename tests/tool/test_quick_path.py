"""The short cut past hooks and policies is closed to all that is not known to be harmless."""

import pytest

from fntools import ToolError, ToolRegistry
from fntools._tool import quick_path
from fntools._tool.definition import ToolDefinition
from fntools._tool.options import Options
from fntools._tool.settings import Settings


@pytest.mark.parametrize(
    ("record", "harmless", "closing"),
    [
        (
            Options,
            quick_path.HARMLESS_OPTIONS,
            {"requires_confirmation", "cacheable", "timeout", "executor"},
        ),
        (ToolDefinition, quick_path.HARMLESS_PARTS, {"parse", "run", "hooks"}),
        (Settings, quick_path.HARMLESS_SETTINGS, {"observers", "hooks"}),
    ],
)
def test_each_field_is_known_to_be_harmless_or_to_close_it(record, harmless, closing):
    assert set(record.__struct_fields__) - harmless == closing
    assert harmless <= set(record.__struct_fields__)


def deny(call, context):
    raise ToolError("Denied.")
    yield


def delete():
    return "deleted"


async def delete_async():
    return "deleted"


@pytest.mark.parametrize("function", [delete, delete_async])
def test_a_tool_that_is_taken_out_of_a_registry_cannot_slip_past_its_hook(call, function):
    (taken_out,) = ToolRegistry([function]).around(deny)
    assert call(taken_out).text == "Denied."
    assert call(ToolRegistry([taken_out]), taken_out.name).text == "Denied."

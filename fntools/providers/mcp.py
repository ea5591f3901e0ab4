"""The Model Context Protocol's `tools/list`. It takes any schema, and has no strict mode."""

import re
from collections.abc import Iterable

from fntools._tool.decorator import ToolLike
from fntools.providers._export import Exported, distinct
from fntools.providers._reply import Data

__all__ = ["definitions"]


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    """Give the `tools` of a listing. `strict` is ignored.

    Raises:
        DefinitionError: If two tools have one name.
    """
    listed = []
    for tool in distinct(tools):
        name = tool.name if re.fullmatch(r"[A-Za-z0-9._-]+", tool.name) else tool.wire_name
        schema = tool.parameters
        listed.append(Exported(name, tool.description, schema, False).described(inputSchema=schema))
    return listed

"""`Endpoint`: one server, as `connect` was told of it."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any


@dataclasses.dataclass(frozen=True, repr=False)
class Endpoint:
    """A server to connect to. It has no repr, since it holds secrets."""

    target: Any
    """An `mcp.Client`, or what one is made from."""
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    secrets: Sequence[tuple[str, str]] = ()
    """The values that no error or log may show, each after its name."""
    name: str = ""
    """The name of its entry, if it comes from a configuration."""
    where: str = ""
    """What its errors start with: the file and the entry that it comes from."""
    included: Sequence[str] | None = None
    excluded: Sequence[str] = ()

    @property
    def prefix(self) -> str:
        """What the names of its tools start with."""
        return re.sub(r"\s", "_", self.name) + "_" if self.name else ""

    def offers(self, name: object) -> bool:
        """Tell whether the tool that the server calls `name` is wanted."""
        return name not in self.excluded and (self.included is None or name in self.included)

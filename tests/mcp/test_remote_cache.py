"""A remote tool's cache."""

from fntools.mcp import connect, server


def test_it_ignores_context_that_the_tool_never_gets():
    runs = []

    def price(item: str) -> int:
        runs.append(item)
        return 4

    with connect(server([price]), cacheable=True) as remote:
        for request in range(3):
            remote.call("price", {"item": "tea"}, context={"request_id": request})
    assert runs == ["tea"]

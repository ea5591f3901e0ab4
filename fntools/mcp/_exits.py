"""Keeping a `SystemExit` in a tool's child task from ending the loop that serves the tool."""

import asyncio
from collections.abc import Coroutine
from typing import Any


def contain_exits() -> None:
    """Make each later task of the running loop fail, where it would exit. Only for our own loops.

    asyncio lets a task's `SystemExit` stop its whole loop, before any caller could catch it.
    """
    asyncio.get_running_loop().set_task_factory(_make_task)


def _make_task(loop: Any, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    task = asyncio.Task(_without_exit(coroutine), loop=loop, **options)
    task.add_done_callback(lambda _: coroutine.close())  # It may be cancelled before it starts.
    return task


async def _without_exit(coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await coroutine
    except SystemExit as error:
        raise RuntimeError("A task tried to exit the process.") from error

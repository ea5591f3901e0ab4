"""`per_call` with SQLAlchemy's sessions, sync and async."""

import asyncio

import pytest
import sqlalchemy
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from fntools import DefinitionError, Hidden, ToolCall, ToolError, ToolRegistry, per_call, tool


class Base(orm.DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    def __str__(self):
        return f"order {self.id}"


@pytest.fixture
def sessions(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db")
    Base.metadata.create_all(engine)
    yield orm.sessionmaker(engine)
    engine.dispose()


def stored(sessions):
    with sessions() as session:
        return list(session.scalars(sqlalchemy.select(Order.id)))


def place(number: int, db: Hidden[orm.Session]):
    order = Order(id=number)
    db.add(order)
    if number == 13:
        db.flush()
        raise ToolError("Unlucky.")
    return order


def test_a_row_is_written_before_the_commit_expires_it(call, sessions):
    tools = ToolRegistry([place], context={"db": per_call(sessions.begin)})
    texts = [call(tools, "place", {"number": number}).text for number in (1, 13, 1)]
    assert texts == ["order 1", "Unlucky.", '"place" failed with IntegrityError.']
    assert stored(sessions) == [1]


def test_an_async_session_serves_a_batch(sessions, tmp_path):
    async def place_async(number: int, db: Hidden[AsyncSession]):
        return await db.run_sync(lambda session: place(number, session))

    async def main():
        engine = create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/db")
        context = {"db": per_call(async_sessionmaker(engine).begin)}
        tools = ToolRegistry([place_async, place], context=context)
        await tools.acall_many([ToolCall("place_async", {"number": n}) for n in (1, 13, 2)])
        with pytest.raises(DefinitionError, match="is async"):
            await tools.acall("place", {"number": 3})
        await engine.dispose()

    asyncio.run(main())
    assert stored(sessions) == [1, 2]


def test_a_query_is_read_while_its_session_is_open(call, sessions):
    @tool
    def numbers(db: orm.Session = per_call(sessions.begin)):  # noqa: B008
        db.add(Order(id=7))
        return {"orders": db.query(Order)}

    assert call(numbers).text == '{"orders":["order 7"]}'

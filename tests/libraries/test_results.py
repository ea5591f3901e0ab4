"""Other libraries' queries, responses and pictures, as a function returns them."""

import asyncio
import base64
import io
import json
import threading
from typing import Any

import agents
import anyio
import httpx
import httpx2
import mcp
import polars as pl
import pydantic
import pytest
import requests
import sqlalchemy
import urllib3
from fastmcp.utilities.types import Image as FastImage
from mcp import types
from mcp.server.mcpserver import Image as SdkImage
from sqlalchemy import orm

from fntools import Image, ToolFailed, tool
from fntools._values import reader
from fntools.mcp import connect, server
from tests.stringify.support import result_of
from tests.support import PNG, run_script


class Base(orm.DeclarativeBase):
    pass


class Boat(Base):
    __tablename__ = "boat"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)


class Model(pydantic.BaseModel):
    item: Any


@pytest.fixture
def session():
    """A session with 30 boats. `info["threads"]` gets the thread of each later statement."""
    engine = sqlalchemy.create_engine(
        "sqlite://", poolclass=sqlalchemy.StaticPool, connect_args={"check_same_thread": False}
    )
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all(Boat(id=number) for number in range(30))
        session.commit()
        threads = session.info["threads"] = []
        sqlalchemy.event.listen(
            engine, "before_cursor_execute", lambda *_: threads.append(threading.get_ident())
        )
        yield session
    engine.dispose()


ROWS = [{"id": number} for number in range(30)]
SHAPES = {
    "alone": (lambda query: query, (), ROWS),
    "nested": (lambda query: {"rows": query}, (), {"rows": ROWS}),
    "in a model": (lambda query: Model(item=query), (), {"item": ROWS}),
    "yielded": (lambda query: iter([query]), (), [ROWS]),
    "before a step": (lambda query: query, (lambda query: query.count(),), 30),
    "from a step": (lambda query: [query], (lambda items: items[0],), ROWS),
}


@pytest.mark.parametrize(("shape", "steps", "expected"), SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.anyio
async def test_a_query_gives_all_its_rows_and_is_read_off_the_loop(
    session, shape, steps, expected, is_async, timeout
):
    def boats():
        return shape(session.query(Boat.id))

    async def async_boats():
        return boats()

    made = tool(async_boats if is_async else boats, timeout=timeout)
    for step in steps:
        made = made.then(step)
    assert json.loads((await made.acall()).text) == expected
    [thread] = session.info["threads"]
    assert thread != threading.get_ident()


def test_an_inline_tools_query_is_read_on_the_callers_thread(session):
    made = tool(lambda: [session.query(Boat.id)] * 2, name="boats", executor="inline")
    assert json.loads(anyio.run(made.acall).text) == [ROWS, ROWS]
    assert session.info["threads"] == [threading.get_ident()]


def test_a_query_that_fails_fails_the_call(call, session):
    result = call(tool(lambda: session.query(sqlalchemy.column("s3cret")), name="boats"))
    assert isinstance(result.error, ToolFailed)
    assert "s3cret" not in result.text


def test_an_orm_row_gives_a_note_and_stays_the_value(session, caplog):
    result = result_of(session.query(Boat).limit(2))
    assert json.loads(result.text) == ["[An object of type Boat cannot be shown.]"] * 2
    assert [boat.id for boat in result.value] == [0, 1]
    assert len(caplog.records) == 1


def test_a_queryset_gives_all_its_rows(tmp_path):
    output = run_script(
        tmp_path,
        """
        import asyncio, json
        import django
        from django.conf import settings
        from fntools import tool

        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "books.db"}
        settings.configure(DATABASES={"default": database})
        django.setup()
        from django.db import connection, models

        class Book(models.Model):
            class Meta:
                app_label = "shop"

        class Titled(Book):
            class Meta:
                app_label, proxy = "shop", True

            def __str__(self):
                return f"Sult, one of {Book.objects.count()}"

        with connection.schema_editor() as editor:
            editor.create_model(Book)
        Book.objects.bulk_create(Book() for _ in range(30))

        def ids():
            return Book.objects.values_list("id", flat=True)

        async def async_ids():
            return ids()

        async def nested():
            return [ids()]

        async def titled():
            return Titled.objects.all()[:1]

        all_ids = list(range(1, 31))
        for made, expected in [
            (tool(ids), all_ids),
            (tool(async_ids), all_ids),
            (tool(async_ids).then(len), 30),
            (tool(nested), [all_ids]),
            (tool(nested, timeout=60), [all_ids]),
            (tool(titled), ["Sult, one of 30"]),
            (tool(titled, timeout=60), ["Sult, one of 30"]),
            (tool(lambda: [Titled.objects.first()], name="f"), ["Sult, one of 30"]),
        ]:
            for result in (made.call(), asyncio.run(made.acall())):
                assert json.loads(result.text) == expected, result.text
        print(tool(lambda: [Book.objects.first(), Titled.objects.first()], name="f").call().text)
        """,
    )
    assert output == '["[An object of type Book cannot be shown.]","Sult, one of 30"]'


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pl.Series(range(100)), list(range(100))),
        ({"a": pl.Series([[1, 2], None])}, {"a": [[1, 2], None]}),
        (pl.DataFrame({"a": [[1]] * 30}), [{"a": [1]}] * 30),
    ],
    ids=["Series", "nested Series", "table with lists"],
)
def test_polars_gives_all_its_items(call, value, expected):
    assert json.loads(call(tool(lambda: value, name="f")).text) == expected


def test_a_series_has_the_limit_and_the_schema_of_an_iterator(monkeypatch):
    monkeypatch.setattr(reader, "_MAX_ITEMS", 2)
    made = tool(lambda: pl.Series([1, 2, 3, 4]), name="f", output_schema=pl.Series)
    assert made.call().value == [1, 2, "… and more"]
    assert made.output_schema["type"] == "array"
    assert made.replace(output_schema=None).then(lambda series: series.sum()).call().value == 10


def fetch(library, body, content_type, *, stream=False):
    url = "http://mock.invalid/?key=s3cret"
    headers = {"content-type": content_type, "set-cookie": "s3cret"}
    if library is requests:

        class Adapter(requests.adapters.HTTPAdapter):
            def send(self, request, **options):
                raw = urllib3.HTTPResponse(io.BytesIO(body), headers, 404, preload_content=False)
                return self.build_response(request, raw)

        with requests.Session() as client:
            client.mount("http://", Adapter())
            return client.get(url, stream=stream)

    def answer(request):
        return library.Response(404, headers=headers, content=iter([body]))

    with library.Client(transport=library.MockTransport(answer), trust_env=False) as client:
        return client.send(client.build_request("GET", url), stream=stream)


libraries = pytest.mark.parametrize("library", [httpx, httpx2, requests])


@libraries
@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("blå".encode(), "text/plain", "\nblå"),
        ("blå".encode("latin-1"), "text/plain", "\nblå"),
        ("blå".encode("latin-1"), "application/xml", "\nblå"),
        ("blå".encode("utf-16"), "text/plain; charset=utf-16", "\nblå"),
        (b'{"a": 1}', "application/json", '\n{"a": 1}'),
        (b"", "text/plain", ""),
        (b"%PDF\xff", "application/pdf", "\n[A binary body of 5 bytes cannot be shown.]"),
        (b"%PDF\xff", "a/b; charset=utf-8", "\n[A binary body of 5 bytes cannot be shown.]"),
        (b"\0\1", "text/plain", "\n[A binary body of 2 bytes cannot be shown.]"),
        (PNG, "image/png", "\n[image 1]"),
    ],
    ids=range(10),
)
def test_a_response_gives_its_status_and_body(library, body, content_type, text):
    response = fetch(library, body, content_type)
    result = result_of(response)
    assert result.text == f"HTTP status 404{text}"
    assert result.images == ((Image(PNG),) if body == PNG else ())
    assert json.loads(result_of(Model(item=[response])).text) == {"item": [result.text]}


@libraries
def test_a_response_is_read_in_the_encoding_that_was_set(library):
    response = fetch(library, "日本語".encode("shift_jis"), "text/html")
    response.encoding = "shift_jis"
    assert result_of(response).text == "HTTP status 404\n日本語"


@libraries
def test_a_streamed_body_is_not_read(library):
    response = fetch(library, b"tea", "text/plain", stream=True)
    assert result_of(response).text == "HTTP status 404\n[The body was not read.]"


ENCODED = base64.b64encode(PNG).decode()
PICTURES = [
    SdkImage(data=PNG, format="png"),
    FastImage(data=PNG),
    types.ImageContent(data=ENCODED, mime_type="image/png"),
    agents.ToolOutputImage(image_url=f"data:image/png;base64,{ENCODED}"),
]


@pytest.mark.parametrize("picture", PICTURES, ids=["mcp", "fastmcp", "block", "agents"])
def test_another_librarys_picture_is_a_picture(picture):
    alone, nested = result_of(picture), result_of(Model(item=picture))
    assert alone.images == nested.images == (Image(PNG),)
    assert nested.text == '{"item":"[image 1]"}'
    with connect(server([tool(lambda: picture, name="f")])) as remote:
        assert remote.call("f").images == (Image(PNG),)


def test_the_address_of_a_picture_is_not_fetched():
    result = result_of(agents.ToolOutputImage(image_url="http://mock.invalid/a.png"))
    assert result.images == ()
    assert "a.png" in result.text


def test_structured_content_has_no_hidden_field_and_no_exceptions_message():
    class User(pydantic.BaseModel):
        last: Any
        digest: str = pydantic.Field("s3cret", repr=False)

    async def main():
        made = tool(lambda: User(last=OSError("s3cret")), name="f", output_schema=User)
        async with mcp.Client(server([made])) as client:
            return await client.call_tool("f", {})

    assert asyncio.run(main()).structured_content == {"last": "[Failed with OSError.]"}

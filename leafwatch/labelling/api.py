"""The HTTP API. The page uses nothing else."""

import asyncio
import io
import uuid
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web

from leafwatch.labelling import limits
from leafwatch.labelling.backlog import brings_record
from leafwatch.labelling.export import ENCODING, write_sheet
from leafwatch.labelling.imports import LabelFile
from leafwatch.labelling.service import HOLD_SECONDS, Labelling
from leafwatch.labelling.vetting import Given, Receipt
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import encode
from leafwatch.schemas.queries import Label

SHEET_SECONDS = 86_400
Labeller = Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
T = TypeVar("T")


class Take(msgspec.Struct, forbid_unknown_fields=True):
    labeller: Labeller
    count: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 1
    seconds: Annotated[float, msgspec.Meta(ge=1, le=SHEET_SECONDS)] = HOLD_SECONDS


class OneQuery(msgspec.Struct, forbid_unknown_fields=True):
    labeller: Labeller
    id: str | int


class Export(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=limits.QUERIES)] = 100


class Sending(msgspec.Struct, forbid_unknown_fields=True):
    new_class: list[str] = []
    skip_refused: bool = False


class Import(Sending):
    id: str = "id"
    label: str = "label"
    origin: str | None = None


class Api:
    def __init__(self, labelling: Labelling) -> None:
        self._labelling = labelling

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/status", self.status),
            web.post("/api/take", self.take),
            web.post("/api/skip", self.skip),
            web.post("/api/hold", self.hold),
            web.post("/api/labels", self.labels),
            web.post("/api/export", self.export),
            web.post("/api/import", self.import_),
        ]

    async def status(self, request: web.Request) -> web.Response:
        labelling = self._labelling
        trouble = min(labelling.troubles.copy().values(), default=None)
        return reply({"open": labelling.open_queries, "status": labelling.status, "error": trouble})

    async def take(self, request: web.Request) -> web.Response:
        asked, labelling = await _body(request, Take), self._labelling
        return reply(
            {
                "queries": labelling.take(asked.labeller, asked.count, asked.seconds),
                "open": labelling.open_queries,
                "classes": labelling.outline.classes.names,
                "proposed_classes": labelling.proposed_classes(),
            }
        )

    async def skip(self, request: web.Request) -> web.Response:
        asked = await _body(request, OneQuery)
        self._labelling.skip(asked.labeller, str(asked.id))
        return reply({})

    async def hold(self, request: web.Request) -> web.Response:
        asked = await _body(request, OneQuery)
        self._labelling.hold(asked.labeller, str(asked.id))
        return reply({})

    async def labels(self, request: web.Request) -> web.Response:
        options = _parameters(request, Sending)
        kind: Any = Label | list[Label]
        body = await _body(request, kind)
        labels = body if isinstance(body, list) else [body]
        given = (
            Given(f"label {number}", label, is_reply=not brings_record(label))
            for number, label in enumerate(labels, 1)
        )
        return reply(await self._send(given, options))

    async def export(self, request: web.Request) -> web.Response:
        sheet = await asyncio.to_thread(self._sheet, _parameters(request, Export).limit)
        attachment = {"Content-Disposition": 'attachment; filename="queries.csv"'}
        return web.Response(
            body=sheet, content_type="text/csv", charset="utf-8", headers=attachment
        )

    async def import_(self, request: web.Request) -> web.Response:
        options, file = _parameters(request, Import), LabelFile()
        upload: io.BufferedReader = io.BufferedReader(io.BytesIO(await request.read()))
        given = file.sheet(upload, "The sheet", options.id, options.label, options.origin)
        receipt = await self._send(given, options)
        self._labelling.release(file.blank_ids)
        return reply(msgspec.structs.asdict(receipt) | {"blank": file.blank})

    async def _send(self, given: Iterable[Given], options: Sending) -> Receipt:
        send = self._labelling.send
        return await asyncio.to_thread(send, given, options.new_class, options.skip_refused)

    def _sheet(self, limit: int) -> bytes:
        queries = self._labelling.take(f"sheet-{uuid.uuid4()}", limit, SHEET_SECONDS)
        text = io.StringIO(newline="")
        write_sheet(text, queries, self._labelling.outline.classes.names)
        return text.getvalue().encode(ENCODING)


def reply(content: object, status: int = 200) -> web.Response:
    return web.Response(body=encode(content), status=status, content_type="application/json")


async def _body(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
        raise LeafwatchError(
            f"The body is not the JSON that {request.path} takes: {error}. See docs/labelling.md."
        ) from None


def _parameters(request: web.Request, kind: type[T]) -> T:
    query = request.query
    given = {name: query.getall(name) if name == "new_class" else query[name] for name in query}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise LeafwatchError(
            f"The parameters are not those of {request.path}: {error}. See docs/labelling.md."
        ) from None

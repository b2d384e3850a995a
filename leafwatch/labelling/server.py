"""Serving the page and its API."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Coroutine, Iterator
from importlib import resources
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from leafwatch.labelling import guard, limits
from leafwatch.labelling.api import Api, reply
from leafwatch.labelling.service import Labelling, open_labelling
from leafwatch.labelling.vetting import Refused, Unconfirmed
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.labelling import LABEL_PORT

logger = logging.getLogger(__name__)
# aiohttp quotes a request that it cannot parse, and the token may be in it.
logger.addFilter(lambda line: not isinstance((line.exc_info or (0, 0))[1], HttpProcessingError))

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


@contextlib.contextmanager
def serving(settings: Settings) -> Iterator[tuple[str, Labelling]]:
    """Serve beside the block, which is given the page's address."""
    guard.require_token(settings)
    with open_labelling(settings) as labelling, labelling.live(), _event_loop() as loop:

        def run(step: Coroutine[Any, Any, None]) -> None:
            asyncio.run_coroutine_threadsafe(step, loop).result()

        runner = web.AppRunner(_app(labelling), access_log=None, logger=logger, shutdown_timeout=2)
        run(runner.setup())
        try:
            run(_listen(runner, settings))
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            yield f"http://{host}:{runner.addresses[0][1]}", labelling
        finally:
            run(runner.cleanup())


@contextlib.contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="leafwatch-labelling", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _listen(runner: web.AppRunner, settings: Settings) -> None:
    port = LABEL_PORT if settings.port is None else settings.port
    try:
        await web.TCPSite(runner, settings.host, port).start()
    except OSError as error:
        raise LeafwatchError(
            f"Cannot serve on {settings.host}: {error.strerror}. Choose another --port or --host."
        ) from None


def _app(labelling: Labelling) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            guard.admit(request, labelling.settings.label_token)
            response = await handler(request)
        except web.HTTPError as error:
            response = reply({"error": error.text}, error.status)
            for name in {"Allow", "WWW-Authenticate"} & error.headers.keys():
                response.headers[name] = error.headers[name]
        except Refused as error:
            refusals = msgspec.structs.replace(error.receipt, unasked=0, corrected=0)
            response = reply({"error": str(error)} | msgspec.structs.asdict(refusals), 422)
        except LeafwatchError as error:
            response = reply({"error": str(error)}, 503 if isinstance(error, Unconfirmed) else 400)
        response.headers.update(guard.HEADERS)
        return response

    app = web.Application(middlewares=[guarded], client_max_size=limits.UPLOAD_BYTES)
    app.add_routes(Api(labelling).routes())
    for file in (resources.files(__package__) / "page").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" + file.name.removesuffix("index.html")
            app.router.add_get(path, _constant(file.read_bytes(), kind))
    return app


def _constant(body: bytes, kind: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return handle

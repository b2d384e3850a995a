"""Metrics and health over HTTP, on threads that no agent can hold up."""

import contextlib
import errno
import json
import logging
import socket
import socketserver
import threading
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from prometheus_client import MetricsHandler, disable_created_metrics

from leafwatch.agents.health import Health
from leafwatch.agents.metrics.recorder import Recorder
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.serving import METRICS_PORTS

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def serving_http(settings: Settings, health: Health, recorder: Recorder) -> Iterator[str]:
    """Serve beside the block, and yield the address."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    with _bind(settings, _handler(health, recorder)) as server:
        threading.Thread(
            target=server.serve_forever, args=[0.1], name="leafwatch-http", daemon=True
        ).start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        try:
            yield f"http://{host}:{server.server_address[1]}"
        finally:
            server.shutdown()


def _handler(health: Health, recorder: Recorder) -> type[MetricsHandler]:
    checks = {"/livez": health.liveness, "/healthz": health.soundness, "/readyz": health.readiness}

    class Handler(MetricsHandler):
        registry = recorder.instruments.registry
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                recorder.take_pulse(health)
                super().do_GET()
            elif path in checks:
                problems = checks[path]()
                self._answer(
                    HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK,
                    {"ok": not problems, "problems": problems, "agents": health.statuses},
                )
            else:
                self._answer(HTTPStatus.NOT_FOUND, {"paths": ["/metrics", *checks]})

        def _answer(self, status: HTTPStatus, body: object) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode() + b"\n")

    return Handler


def _bind(settings: Settings, handler: type[MetricsHandler]) -> socketserver.TCPServer:
    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: Any, client_address: Any) -> None:
            logger.debug("An HTTP request failed", exc_info=True)

    ports = [*METRICS_PORTS, 0] if settings.port is None else [settings.port]
    while True:
        port = ports.pop(0)
        try:
            return Server((settings.host, port), handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not ports:
                raise LeafwatchError(
                    f"Cannot serve metrics on {settings.host}, port {port}: {error.strerror}. "
                    "Check --host, and name another --port or leave it out to take a free one."
                ) from None

"""Schema registries on loopback: the real Apicurio, and a stand-in that can be made to fail."""

import contextlib
import json
import subprocess
import tarfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from tests.kafka.cluster import JAVA, free_ports, run

APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"
COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


@contextlib.contextmanager
def apicurio(folder):
    """Yields the address of its Confluent-compatible API."""
    run("mvn", "-q", "-B", COPY_GOAL, f"-Dartifact={APICURIO}", f"-DoutputDirectory={folder}")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    [port] = free_ports(1)
    listen = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    command = [*JAVA, *listen, "-jar", next(folder.glob("*-runner.jar"))]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            while not _answers(f"{url}/subjects"):
                assert server.poll() is None, "Apicurio did not start"
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


def _answers(url):
    try:
        urllib.request.urlopen(url, timeout=10).close()
    except OSError:
        return False
    return True


class StandIn(ThreadingHTTPServer):
    """The few calls that serializers and leafwatch make. Set `failure` to an HTTP status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.failure = None
        self.requests = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, body):
        self.requests += 1
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "failing"}
        match [unquote(part) for part in path.strip("/").split("/")]:
            case ["subjects", subject, *_] if body:
                number = len(self.schemas) + 1
                self.schemas.append(body | {"subject": subject, "id": number, "version": number})
                return 200, self.schemas[-1]
            case ["schemas", "ids", number] | ["subjects", _, "versions", number]:
                if 0 < int(number) <= len(self.schemas):
                    return 200, self.schemas[int(number) - 1]
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["schemas", "guids", guid]:
                return 200, self.schemas[int(guid[-4:], 16) - 1]
        return 404, {"error_code": 404, "message": "Not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(urlsplit(self.path).path, json.loads(body or "null"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from leafwatch.control.versions import retained
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings.sources import catalogue
from leafwatch.schemas.topics import AGENTS
from tests.deploy.files import compose, fetch
from tests.kafka.cluster import free_ports
from tests.live import wait_for

PROGRAMS = Path(sys.executable).parent


class Service:
    """A compose service as a process. Only addresses and the pipeline's name differ."""

    def __init__(self, declared, bootstrap, pipeline, port, log):
        self.declared, self.port, self.log = declared, port, log
        self.changes = {"kafka:19092": bootstrap, "0.0.0.0": "127.0.0.1", "9480": str(port)}
        variables = {name: self.local(text) for name, text in declared["environment"].items()}
        self.environment = os.environ | variables | {"LEAFWATCH_PIPELINE": pipeline}
        command = list(map(self.local, declared["command"]))
        if "--pipeline" in command:
            place = command.index("--pipeline") + 1
            assert command[place] == variables["LEAFWATCH_PIPELINE"]
            command[place] = pipeline
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [PROGRAMS / "leafwatch", *command], env=self.environment, stdout=file, stderr=file
            )

    def local(self, text):
        return re.sub("|".join(map(re.escape, self.changes)), lambda m: self.changes[m[0]], text)

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        _, program, *arguments = map(self.local, self.declared["healthcheck"]["test"])
        check = [PROGRAMS / program, *arguments]
        return not subprocess.run(check, env=self.environment, capture_output=True).returncode

    def counts(self, metric):
        text = fetch(f"http://127.0.0.1:{self.port}/metrics")[1]
        return sum(map(float, re.findall(rf"^leafwatch_{metric}{{.*}} (\S+)", text, re.M)))


def is_trained(settings):
    with contextlib.suppress(LeafwatchError):
        return retained(settings)


def test_the_compose_services_close_the_loop_as_separate_processes(
    need, bootstrap, pipeline, kafka_settings, tmp_path
):
    need("docker-compose")
    declared = {name: each for name, each in compose().items() if "build" in each}
    assert declared.keys() == {"feeder", *AGENTS}
    ports = dict(zip(declared, free_ports(len(declared)), strict=True))
    with contextlib.ExitStack() as stack:

        def start(name):
            assert declared[name]["environment"].keys() <= {
                s.variable for s in catalogue().values()
            }
            service = Service(declared[name], bootstrap, pipeline, ports[name], tmp_path / name)
            stack.callback(service.process.wait)
            stack.callback(service.process.kill)
            return service

        feeder = start("feeder")
        wait_for(lambda: feeder.process.poll() is not None or is_trained(kafka_settings), 120)
        assert feeder.is_healthy()
        agents = {name: start(name) for name in AGENTS}
        wait_for(lambda: agents["trainer"].counts("labels_total"), 120)
        assert agents["classifier"].counts("predictions_total")
        for service in agents.values():
            wait_for(service.is_healthy)
            service.process.terminate()
        for service in agents.values():
            assert service.process.wait(30) == 0
            lines = [json.loads(line) for line in service.log.read_text().splitlines()]
            assert {line["pipeline"] for line in lines} == {pipeline}

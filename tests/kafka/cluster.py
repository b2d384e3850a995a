"""Real Apache Kafka on loopback, from Maven Central, for the tests and `make kafka`."""

import functools
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

CLASSPATH_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
CLUSTER_ID = "bGVhZndhdGNoLWxvY2FsIQ"
# A small heap and the quick compiler only: these brokers share a few cores with their clients.
JAVA = [
    "java",
    "-Xmx512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
# The one account of the secure listener. It may do nothing until it is given ACLs.
USER, PASSWORD = "leafwatch", "local-test-password"
MISSING = "install Java 17 or later and Maven, which fetches Apache Kafka from Maven Central"


def can_start() -> bool:
    return bool(shutil.which("java") and shutil.which("mvn"))


@functools.cache
def classpath() -> str:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "classpath")
        pom = Path(__file__).with_name("pom.xml")
        run("mvn", "-q", "-B", "-f", pom, CLASSPATH_GOAL, f"-Dmdep.outputFile={listing}")
        return listing.read_text()


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Cluster:
    """Brokers in KRaft mode that keep their data in `folder`, so each can be restarted.

    With `secure`, every broker also listens with TLS and SASL, and checks ACLs there.
    """

    def __init__(self, folder: Path, size: int = 1, port: int | None = None, secure: bool = False):
        self.folder, self.size, self.secure = folder, size, secure
        ports = free_ports(3 * size)
        self.ports, self.controller_ports, self.secure_ports = (ports[i::3] for i in range(3))
        if port:
            self.ports[0] = port
        self.certificate = folder / "broker.pem"
        self.processes: dict[int, subprocess.Popen[bytes]] = {}

    @property
    def bootstrap(self) -> str:
        return ",".join(f"127.0.0.1:{port}" for port in self.ports)

    @property
    def secure_bootstrap(self) -> str:
        return ",".join(f"127.0.0.1:{port}" for port in self.secure_ports)

    def __enter__(self) -> "Cluster":
        for port in self.ports:
            # Fails if the port is taken, so that another server is never mistaken for this one.
            socket.create_server(("127.0.0.1", port)).close()
        try:
            if self.secure:
                self._make_certificate()
            for node in range(self.size):
                self._format(node)
                self.start(node)
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in list(self.processes):
            self.kill(node)

    def start(self, node: int = 0) -> None:
        with (self.folder / f"{node}.log").open("ab") as log:
            self.processes[node] = subprocess.Popen(
                [*JAVA, "-cp", classpath(), "kafka.Kafka", self.folder / f"{node}.properties"],
                stdout=log,
                stderr=log,
            )

    def kill(self, node: int = 0) -> None:
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def wait(self, seconds: float = 180) -> None:
        """Return when every started broker accepts connections."""
        deadline = time.monotonic() + seconds
        for node, process in self.processes.items():
            while not listens(self.ports[node]):
                if process.poll() is not None or time.monotonic() > deadline:
                    log = (self.folder / f"{node}.log").read_text()
                    raise RuntimeError(f"Kafka did not start:\n{log[-3000:]}")
                time.sleep(0.1)

    def _format(self, node: int) -> None:
        properties = self.folder / f"{node}.properties"
        properties.write_text("".join(f"{k}={v}\n" for k, v in self._settings(node).items()))
        tool = [*JAVA, "-cp", classpath(), "kafka.tools.StorageTool"]
        run(*tool, "format", "--cluster-id", CLUSTER_ID, "--config", properties)

    def _make_certificate(self) -> None:
        store = ["-keystore", str(self.folder / "broker.p12"), "-storepass", PASSWORD]
        subject = ["-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"]
        run("keytool", "-genkeypair", "-keyalg", "EC", *subject, *store)
        run("keytool", "-exportcert", "-rfc", "-file", self.certificate, *store)

    def _settings(self, node: int) -> dict[str, object]:
        voters = (f"{n}@127.0.0.1:{port}" for n, port in enumerate(self.controller_ports))
        listeners = (
            f"PLAINTEXT://127.0.0.1:{self.ports[node]},"
            f"CONTROLLER://127.0.0.1:{self.controller_ports[node]}"
        )
        settings: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners,
            "log.dirs": self.folder / str(node),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 3,
            "offsets.topic.replication.factor": self.size,
            "transaction.state.log.num.partitions": 3,
            "transaction.state.log.replication.factor": self.size,
            "transaction.state.log.min.isr": min(self.size, 2),
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.cleaner.backoff.ms": 1_000,
            "log.index.size.max.bytes": 1 << 20,
            "num.network.threads": 1,
            "num.io.threads": 2,
        }
        if self.secure:
            settings |= {
                "listeners": f"{listeners},SASL_SSL://127.0.0.1:{self.secure_ports[node]}",
                "listener.security.protocol.map": (
                    "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
                ),
                "ssl.keystore.location": self.folder / "broker.p12",
                "ssl.keystore.password": PASSWORD,
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                    "org.apache.kafka.common.security.plain.PlainLoginModule required "
                    f'user_{USER}="{PASSWORD}";'
                ),
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
            }
        return settings


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

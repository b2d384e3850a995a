"""The catalogue's metrics as prometheus-client collects them."""

from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from leafwatch.agents.metrics.catalogue import METRICS, PREFIX

# A gauge's name, its value or None if it has none, and its labels.
Reading = tuple[str, float | None, *tuple[str, ...]]


class Instruments(Collector):
    """Gauges are replaced a group at a time, so none outlives the agent that stood behind it."""

    def __init__(self, pipeline: str) -> None:
        self.registry = CollectorRegistry()
        self._pipeline = pipeline
        self._readings: dict[tuple[str, str], list[Reading]] = {}
        self._counters: dict[str, Counter] = {}
        self._histograms: dict[str, Histogram] = {}
        for name, metric in METRICS.items():
            declared = PREFIX + name, metric.description, ("pipeline", *metric.labels)
            if metric.kind == "counter":
                self._counters[name] = Counter(*declared, registry=self.registry)
            elif metric.kind == "histogram":
                self._histograms[name] = Histogram(
                    *declared, registry=self.registry, buckets=metric.buckets
                )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def counter(self, name: str, *labels: str) -> Counter:
        """That series, which starts at 0 when it is first asked for."""
        return self._counters[name].labels(self._pipeline, *labels)

    def histogram(self, name: str, *labels: str) -> Histogram:
        return self._histograms[name].labels(self._pipeline, *labels)

    def show(self, agent: str, group: str, readings: Iterable[Reading]) -> None:
        self._readings[agent, group] = list(readings)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}
        for readings in self._readings.copy().values():
            for name, value, *labels in readings:
                if value is None:
                    continue
                if name not in families:
                    metric = METRICS[name]
                    families[name] = GaugeMetricFamily(
                        PREFIX + name, metric.description, labels=("pipeline", *metric.labels)
                    )
                families[name].add_metric((self._pipeline, *labels), value)
        yield from families.values()

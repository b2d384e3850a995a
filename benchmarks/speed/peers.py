"""The contestants other than leafwatch: NAME BOOTSTRAP SOURCE SINK HISTORY_FILE.

Each reads JSON records and writes one JSON object for each, keyed alike, at least once.
"""

import gc
import sys
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

Record = dict[str, Any]
Predict = Callable[[list[Record]], list[tuple[Any, float]]]
name, bootstrap, source, sink, history_file = sys.argv[1:]
history, labels = msgspec.json.decode(Path(history_file).read_bytes())


def no_model(records: list[Record]) -> list[tuple[Any, float]]:
    return [("none", 1.0)] * len(records)


def forest() -> Predict:
    """A default scikit-learn forest of 100 trees, with categories as integer codes."""
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier

    texts = [field for field, value in history[0].items() if isinstance(value, str)]
    codes = {field: {record[field]: n for n, record in enumerate(history)} for field in texts}
    fields = itemgetter(*history[0])

    def matrix(records: list[Record]) -> Any:
        for field, known in codes.items():
            for record in records:
                record[field] = known.get(record[field], -1)
        return np.array(list(map(fields, records)), np.float32)

    model = RandomForestClassifier(random_state=0).fit(matrix(history), labels)

    def predict(records: list[Record]) -> list[tuple[Any, float]]:
        shares = model.predict_proba(matrix(records))
        return list(
            zip(model.classes_[shares.argmax(1)].tolist(), shares.max(1).tolist(), strict=True)
        )

    return predict


def batched_loop(predict: Predict, decode: Callable[[bytes], Any]) -> None:
    from confluent_kafka import Consumer, Producer

    common = {"bootstrap.servers": bootstrap}
    reading = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(common | reading | {"group.id": sink})
    producer = Producer(common | {"enable.idempotence": True, "delivery.report.only.error": True})
    consumer.subscribe([source])
    encode = msgspec.json.Encoder().encode
    gc.freeze()
    gc.set_threshold(50_000)
    while True:
        if not (messages := consumer.consume(5_000, 0.1)):
            continue
        said = predict([decode(message.value()) for message in messages])
        for message, (label, confidence) in zip(messages, said, strict=True):
            value = {"id": message.offset(), "prediction": label, "confidence": confidence}
            producer.produce(sink, encode(value), message.key())
        while len(producer) > 50_000:
            producer.poll(0.001)
        producer.poll(0)


def bare() -> None:
    """Typed rows, which is the cheapest way to decode a whole record."""
    row = msgspec.defstruct("Row", [(field, Any, None) for field in history[0]], gc=False)
    batched_loop(no_model, msgspec.json.Decoder(row).decode)


def quix(predict_one: Callable[[Record], Record]) -> None:
    from quixstreams import Application

    app = Application(bootstrap, consumer_group=sink, auto_offset_reset="earliest")
    app.dataframe(app.topic(source)).apply(predict_one).to_topic(app.topic(sink))
    gc.freeze()
    gc.set_threshold(50_000)
    app.run()


def quix_with_river() -> None:
    from river.forest import ARFClassifier

    texts = [field for field, value in history[0].items() if isinstance(value, str)]
    model = ARFClassifier(seed=0, nominal_attributes=texts)
    for record, label in zip(history, labels, strict=True):
        model.learn_one(record, label)

    def predict_one(record: Record) -> Record:
        label, confidence = max(model.predict_proba_one(record).items(), key=itemgetter(1))
        return {"id": 0, "prediction": label, "confidence": confidence}

    quix(predict_one)


def plain_faust() -> None:
    import faust

    folder = str(Path(history_file).parent)
    app = faust.App(sink, broker=f"kafka://{bootstrap}", web_enabled=False, datadir=folder)
    predict, output = forest(), app.topic(sink)

    @app.agent(app.topic(source))
    async def classify(stream: Any) -> None:
        async for records in stream.take(1_000, within=0.1):
            for label, confidence in predict(records):
                await output.send(value={"id": 0, "prediction": label, "confidence": confidence})

    faust.Worker(app, loglevel="error").execute_from_commandline()


{
    "bare": bare,
    "quix": lambda: quix(lambda record: {"id": 0, "prediction": "none", "confidence": 1.0}),
    "quix+river": quix_with_river,
    "faust+sklearn": plain_faust,
    "loop+sklearn": lambda: batched_loop(forest(), msgspec.json.Decoder().decode),
}[name]()

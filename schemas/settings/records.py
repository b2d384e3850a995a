"""Settings for reading records and writing predictions."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    format: Annotated[
        Literal["json", "avro", "protobuf", "json-schema"],
        about("How records are written. All but json have Confluent framing."),
    ] = "json"
    registry: Annotated[
        str | None, about("The schema registry's URL, for avro and protobuf.", secret=True)
    ] = field(default=None, repr=False)
    registry_client: Annotated[
        dict[str, str | int | float | bool],
        about("Any setting of confluent-kafka's registry client.", secret=True),
    ] = field(default_factory=dict, repr=False)
    id_field: Annotated[
        str | None, about("The field that holds a record's id. Otherwise topic:partition:offset.")
    ] = None
    ignore: Annotated[tuple[str, ...], about("Fields that are not features.")] = ()
    keep: Annotated[
        tuple[str, ...], about("Features that would be set aside as ids, timestamps or free text.")
    ] = ()
    categories: Annotated[
        tuple[str, ...], about("Fields that are categories although they look like numbers.")
    ] = ()
    private: Annotated[
        tuple[str, ...], about("Fields that are not features and reach no other topic or page.")
    ] = ()
    probabilities: Annotated[bool, about("Add every class's probability to predictions.")] = False
    watch: Annotated[
        str | None, about("The field that holds another model's prediction, to watch it too.")
    ] = None
    watch_confidence: Annotated[
        str | None, about("The field that holds the watched model's confidence.")
    ] = None

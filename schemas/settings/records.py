"""Settings for reading records and writing predictions."""

from dataclasses import dataclass
from typing import Annotated

from leafwatch.schemas.settings.base import about


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    id_field: Annotated[
        str | None, about("The field that holds a record's id. Otherwise topic:partition:offset.")
    ] = None
    ignore: Annotated[tuple[str, ...], about("Fields that are not features.")] = ()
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

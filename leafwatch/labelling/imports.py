"""Labels from a file: a sheet of ids, or whole records with their classes."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import BufferedReader

import msgspec

from leafwatch.files import Rows
from leafwatch.files.sheets import parse_sheet
from leafwatch.files.spelling import Spelling
from leafwatch.labelling.export import ID_MARK, id_in
from leafwatch.labelling.outline import Outline
from leafwatch.labelling.vetting import Given, Receipt
from leafwatch.models.classes import is_blank
from leafwatch.models.fields import find
from leafwatch.models.values import record_id
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.queries import Label
from leafwatch.terminal import printable

_ROUNDED = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+")


class LabelFile:
    """Reads one file, and notes the rows that were left without a label."""

    def __init__(self) -> None:
        self.blank = 0
        self.blank_ids: list[str] = []

    def sheet(
        self, file: BufferedReader, source: str, id_: str, label: str, origin: str | None
    ) -> Iterator[Given]:
        """The last three arguments name columns."""
        columns = [id_, label, origin] if origin else [id_, label]
        for line, (id_text, name, *origins) in parse_sheet(file, source, columns):
            if is_blank(name):
                self.blank += 1
                self.blank_ids.append(id_in(id_text))
                continue
            if _ROUNDED.fullmatch(id_text):
                raise LeafwatchError(
                    f"{source}, line {line}: a spreadsheet has rounded the id to {id_text}. "
                    "Open the original file again, with that column as text."
                )
            where = origins[0] if any(origins) else None
            yield Given(
                f"line {line}",
                Label(id_in(id_text), name, origin=where),
                id_text.startswith(ID_MARK) and not where,
            )

    def records(self, chunks: Iterable[Rows], outline: Outline) -> Iterator[Given]:
        """A record with no id is named by its content, so that importing it again is harmless."""
        id_field, copies = outline.settings.id_field, Counter[str]()
        chunks = Spelling(outline.features).mend(chunks)
        rows = (row for chunk in chunks for row in zip(chunk.values, chunk.labels, strict=True))
        for number, (value, name) in enumerate(rows, 1):
            if name is None:
                self.blank += 1
                continue
            record = msgspec.Raw(value)
            id_ = record_id(find(msgspec.json.decode(value), id_field)) if id_field else None
            if id_ is None:
                # Without its private fields, which a hash would let someone guess at.
                fields = msgspec.json.decode(outline.public(record))
                content = msgspec.json.encode(fields, order="sorted")
                digest = hashlib.blake2b(content, digest_size=12).hexdigest()
                copies[digest] += 1
                id_ = f"file-{digest}-{copies[digest]}"
            yield Given(f"row {number}", Label(id_, name, record), is_reply=False)


def summary(receipt: Receipt, blank: int) -> str:
    details = (
        (receipt.unasked, "Of those, unasked"),
        (receipt.corrected, "Replacing another answer"),
        (blank, "Rows left blank"),
        (receipt.refused, "Refused"),
    )
    told = [f"{what}: {count:,}." for count, what in details if count]
    return " ".join([f"Labels sent: {receipt.sent:,}.", *told])


def refusals(receipt: Receipt) -> str:
    """Lines for the terminal."""
    lines = [f"  {reason}" for reason in receipt.reasons]
    if more := receipt.refused - len(lines):
        lines.append(f"  and {more:,} more")
    if receipt.unknown_classes:
        lines.append("If a class is really new, name it with --new-class.")
    return "".join(f"{printable(line)}\n" for line in lines)

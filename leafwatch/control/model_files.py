"""An exported model: a zip archive of the model and, to go on learning, the trainer's state."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from leafwatch.models.model import Model
from leafwatch.schemas import limits
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.whole_files import replacing

FILE_FORMAT = 1
_SIZES = {"leafwatch-format": 9, "model": limits.MODEL_BYTES, "trainer": limits.STATE_BYTES}


def write_export(path: Path, model: Model, trainer: bytes | None) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr("leafwatch-format", str(FILE_FORMAT))
        archive.writestr("model", model.to_bytes())
        if trainer is not None:
            archive.writestr("trainer", trainer, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: Path) -> Model:
    with _opened(path) as archive:
        return Model.from_bytes(_member(archive, "model"))


def read_trainer(path: Path) -> bytes | None:
    """The trainer's packed state, if the file has it."""
    with _opened(path) as archive:
        return _member(archive, "trainer") if "trainer" in archive.namelist() else None


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    remedy = "Use a whole file from `leafwatch models export`."
    try:
        with zipfile.ZipFile(path) as archive:
            if (found := int(_member(archive, "leafwatch-format"))) > FILE_FORMAT:
                raise FormatError(
                    f"it has format version {found}, and this release reads up to "
                    f"{FILE_FORMAT}. Upgrade leafwatch"
                )
            yield archive
    except FormatError as error:
        raise FormatError(f"Cannot use {path}: {str(error).rstrip('.')}.") from None
    except OSError as error:
        raise LeafwatchError(f"Cannot read {path}: {error.strerror or error}. {remedy}") from None
    # All that zipfile raises on damaged bytes.
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError):
        raise FormatError(f"{path} is not an exported model, or is damaged. {remedy}") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    size = entry.file_size
    # zipfile inflates the other methods without any bound.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    if size > _SIZES[name]:
        raise FormatError(f"its {name} takes {size:,} bytes; the limit is {_SIZES[name]:,}")
    with archive.open(name) as member:
        # Asking for the declared size bounds what is inflated, whatever the data holds.
        return member.read(size)

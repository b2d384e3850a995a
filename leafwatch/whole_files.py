"""Writing a file so that a failure leaves the earlier one as it was."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from leafwatch.schemas.errors import LeafwatchError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields where to write. That file takes the place of `path` once the block has ended well."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise LeafwatchError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)

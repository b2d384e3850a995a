"""Checks that a model's arrays are safe for compiled loops to index with."""

import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError


def require(condition: object, part: str) -> None:
    if not condition:
        raise FormatError(f"the model's {part} is damaged. Publish a model again with `train`.")


def require_array(array: Array, dtype: type, shape: tuple[int | None, ...], part: str) -> None:
    """Insist on finite values of that type and shape. None stands for any length."""
    require(array.dtype == dtype and array.ndim == len(shape), part)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), part)
    require(array.dtype.kind != "f" or np.isfinite(array).all(), part)


def require_indices(array: Array, length: int | None, bound: int, part: str) -> None:
    require_array(array, np.int32, (length,), part)
    require(((array >= 0) & (array < bound)).all(), part)

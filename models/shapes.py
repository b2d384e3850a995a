"""The types and shapes of the arrays in agents' states, which their format leaves open.

A checksum shows that bytes are as they were written, and not that they make sense.
"""

import functools
from collections.abc import Iterator

import msgspec
import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError

# Each field has a kind or a dtype, then its axes. Axes with one name have one length, and "_" has
# any. "finite" and "<N" limit its values. F is the features, C the context, I the experts' inputs
# and K the classes. Parts with a `check` of their own are left to it.
SHAPES = {
    "histograms.Reference": "shares f n; errors f n; missing f m; unseen f m",
    "histograms.Tally": "leaves i _; missing i m; unseen i m; predicted i _",
    "progress.Progress": "usual if _ finite",
    "fading.Fading": "counts f _ finite",
    "sampler.SamplerState": "asked i8 _",
    "examples.Examples": "rows f4 n F; context f4 n C finite; votes f n _ k; probabilities f n k; "
    "decisions i n <k; positions if n; watched i n; watched_confidence f n",
    "candidates.Candidates": "offsets i n; versions i n; leaves i n; uniform b n; "
    "usefulness f n; reasons iu n",
    "choice.Looks": "values f4 n _; votes f4 n _ _; usefulness f n",
    "rules.Rules": "columns i n; lows f n; highs f n; opposite b n; missing b n; bounds i _",
    "ledger.Page": "keys i8 _; bounds i _; data u1 _",
    "categories.CategoryCounts": "columns i4 _ <F; keys i8 n; sums f4 n _ finite; marked i8 _",
    "memory.Memory": "rows f4 n F; contexts f2 n C finite; labels i4 n <K; positions f n finite; "
    "serials i n; mass f4 n finite; asked b n; taught i4 n; formerly i4 n; lost b n; eras i n",
    "learner.pool.Pool": "tallies f 3 _ finite",
    "pool.Sample": "rows f4 n F; contexts f2 n C finite; positions f n",
    "change.Guesses": "rows f4 n F; contexts f2 n C finite; labels i n <K",
    "networks.Network": "state f4 4 _",
    "school.School": "standard f4 2 I finite",
    "forests.Grove": "importances f _ finite",
    "stacking.Stack": "votes f n _ _; labels i n <K; serials i n",
    "reference_model.Forest": "winners i n <K; purities f n",
    "reference_model.Space": "centres f n; scales f n",
    "reference_model.Familiar": "weights f n; anchors f _ n",
    "reference_model.ReferenceModel": "linear f _ _; confidences f n; ranks f n; errors f n",
    "growing.Design": "columns i n <F; codes f n",
    "regions.Regions": "first i n; second i n; prior f n; shares f n",
    "caution.HeldOut": "rows f4 n F+2; wrong b n; error f n",
    "caution.Caution": "doubt f n; excess f n",
    "concept_test.ConceptTest": "prior f n m; statistics f n m",
    "baseline.Baseline": "usual f4 _ F",
    "labelled.Labelled": "rows f4 n F; labels i n <K; positions f n; serials i n; chances f n; "
    "beliefs f n _",
    "change.pool.Pool": "rows f4 n F; positions f n; confidences f n 2",
    "accuracy.Audits": "serials i n; positions f n; chances f n; right f n 2; confidences f n 2",
    "unrest.Unrest": "moments f 3",
}


def check_shapes(state: object, lengths: dict[str, int] | None = None) -> None:
    """Raise `FormatError` unless every array in `state` fits its neighbours and these `lengths`."""
    for part in parts_of(state):
        known = dict(lengths or {})
        for name, *terms in _fields(type(part)):
            if (array := getattr(part, name)) is not None and not _fits(array, terms, known):
                raise FormatError(
                    f"{type(part).__name__}.{name} does not fit the rest in type, shape or values"
                )


def parts_of(value: object) -> Iterator[msgspec.Struct]:
    """Every struct in `value`, outermost first."""
    if isinstance(value, msgspec.Struct):
        yield value
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            if isinstance(child, msgspec.Struct | dict | list | tuple):
                yield from parts_of(child)


@functools.cache
def _fields(kind: type) -> list[list[str]]:
    path = f"{kind.__module__}.{kind.__name__}"
    found = [fields for name, fields in SHAPES.items() if path.endswith(f".{name}")]
    return [field.split() for fields in found for field in fields.split(";")]


def _fits(array: Array, terms: list[str], lengths: dict[str, int]) -> bool:
    dtype, *axes = terms
    limit = axes.pop() if axes[-1] == "finite" or axes[-1].startswith("<") else None
    is_typed = array.dtype.kind in dtype if dtype.isalpha() else array.dtype == dtype
    if not is_typed or array.ndim != len(axes):
        return False
    for axis, length in zip(axes, array.shape, strict=True):
        wanted = int(axis) if axis.isdecimal() else lengths.setdefault(axis, length)
        if axis != "_" and length != wanted:
            return False
    if limit == "finite":
        return bool(np.isfinite(array).all())
    return limit is None or bool(((array >= 0) & (array < lengths[limit[1:]])).all())

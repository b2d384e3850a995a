"""Systematic data selection (Fan 2004): let cross-validation choose among old and new labels."""

import msgspec
import numpy as np

from leafwatch.models.change.labelled import Labelled
from leafwatch.models.change.reference_fit import fit_reference
from leafwatch.models.change.reference_model import ReferenceModel
from leafwatch.models.policies.parts import Moment, Parts
from leafwatch.models.policies.passive import Chunked, everywhere
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent

# The candidate models are only compared, so a sample of the old labels will do for them.
OLD_ROWS = 2_000


class Selective(Chunked, tag="selective"):
    """After each chunk of random labels, compares four models on it and trains like the best."""

    old: Labelled | None = None
    model: ReferenceModel | None = None

    def on_chunk(self, chunk: Labelled, parts: Parts, now: Moment) -> tuple[list[DriftEvent], bool]:
        baseline = parts.baseline
        old = self.old or baseline.known.take(slice(-OLD_ROWS, None))
        model = self.model or baseline.test.model
        chunk = msgspec.structs.replace(chunk, beliefs=chunk.beliefs[:, :0])

        def tried(known: Labelled) -> tuple[float, Labelled, ReferenceModel]:
            fitted = fit_reference(known, baseline.features.categorical, now.settings.seed)
            right = fitted.held_out.predicted == known.labels
            return float(right[-len(chunk) :].mean()), known, fitted.model

        new_alone = tried(chunk)

        def disputed(rows: Array) -> Array:
            differ: Array = model.opinion(rows).predicted != new_alone[2].opinion(rows).predicted
            return differ

        agreed = ~disputed(old.rows) & (model.opinion(old.rows).predicted == old.labels)
        most = OLD_ROWS + len(chunk)
        # In order of how little they change, which settles ties.
        candidates = {
            "old": (
                float((model.opinion(chunk.rows).predicted == chunk.labels).mean()),
                old,
                model,
            ),
            "old and new": tried(old.plus(chunk, most)),
            "new and selected old": tried(old.take(agreed).plus(chunk, most)),
            "new": new_alone,
        }
        best = max(candidates, key=lambda name: candidates[name][0])
        _, self.old, self.model = candidates[best]
        if best.startswith("new"):
            affected = everywhere if best == "new" else disputed
            parts.forget(float(np.min(chunk.positions)), affected, f"{best} labels did best")
        return [], best != "old"

import numpy as np
import pytest

from leafwatch.models.predictions import Names, PredictionWriter
from leafwatch.schemas.message import encode
from leafwatch.schemas.predictions import Prediction

CLASSES = ["ok", 'a "b"\n\0', "größe ☃", True, 7, 2.5, "x" * 300]


@pytest.mark.parametrize("seed", range(5))
def test_the_quick_form_gives_the_bytes_that_the_schema_does(seed):
    random = np.random.default_rng(seed)
    offsets = np.r_[0, 9, 10, 2**63 - 1, random.integers(2 ** random.integers(1, 63, 500))]
    decisions = random.integers(len(CLASSES), size=len(offsets)).astype(np.int32)
    confidences = np.r_[0, 1, 0.0001, 0.5, random.random(500)].round(4)
    written = PredictionWriter(CLASSES, 10**seed).write(
        Names("my.topic:3:", offsets, None), decisions, confidences, None
    )
    assert written == [
        encode(Prediction(f"my.topic:3:{offset}", CLASSES[decision], confidence, 10**seed))
        for offset, decision, confidence in zip(
            offsets, decisions, confidences.tolist(), strict=True
        )
    ]

import gc
import tracemalloc

from leafwatch.models.model import Model
from tests.pipelines import as_rows, batch_of, classifier_of, orders, trained


def test_memory_stays_flat_over_500_model_swaps():
    model = trained()[1]
    data, classifier, values = model.to_bytes(), classifier_of(model), as_rows(*orders(20)).values

    def held_after(swaps):
        for swap in swaps:
            newer = Model.from_bytes(data)
            newer.card.version = newer.tree.reference.tree = swap
            classifier.swap(newer)
            classifier.classify(batch_of(values, swap * len(values)))
            classifier.tick(swap / 5)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(range(50))
    tracemalloc.start()
    try:
        early, late = held_after(range(50, 100)), held_after(range(100, 500))
    finally:
        tracemalloc.stop()
    assert late - early < len(data)

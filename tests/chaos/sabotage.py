"""`leafwatch` with a fault planted in each agent, to show that the checker notices."""

from leafwatch.cli import main
from leafwatch.models.budget import Budget
from leafwatch.models.classifier import Classifier
from leafwatch.models.trainer import Trainer
from leafwatch.models.windows import Windows

assign, earn, receive = Classifier.assign, Budget.earn, Trainer.receive

# A classifier that takes a partition over starts well past the last commit.
Classifier.assign = lambda self, partition, at, of: assign(self, partition, at and at + 500, of)
# The monitor takes a window for whole as soon as any partition has moved past it.
Windows._is_whole = lambda self, start, *_: start < max(self.open)
# The sampler earns labels four times as fast as it may.
Budget.earn = lambda self, records, *rest: earn(self, 4 * records, *rest)
# The trainer drops some answers.
Trainer.receive = lambda self, label, *rest: (
    [] if label.id.endswith("7") else receive(self, label, *rest)
)
main()

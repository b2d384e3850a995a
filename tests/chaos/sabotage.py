"""`leafwatch` with a fault planted in it, to show that the checker notices.

A classifier that takes a partition over starts well past the last commit.
"""

from leafwatch.cli import main
from leafwatch.models.classifier import Classifier

assign = Classifier.assign
Classifier.assign = lambda self, partition, at, of: assign(self, partition, at and at + 5_000, of)
main()

"""The parts of a predictor. They import numpy and numba only."""

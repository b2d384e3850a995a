"""The paper's argument, measured: case by method."""

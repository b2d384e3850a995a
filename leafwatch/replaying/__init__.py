"""Sending files and recorded topics through a pipeline."""

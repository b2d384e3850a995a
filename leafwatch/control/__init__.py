"""Operators' control of a pipeline's model: versions, rollback, undo, export and import."""

"""The default learner. Import from its modules, so that a classifier loads only what it needs."""

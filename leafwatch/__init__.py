"""Keeps a classifier on a Kafka stream accurate while the world changes."""

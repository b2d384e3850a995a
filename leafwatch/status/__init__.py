"""How a pipeline is doing, read from Kafka alone."""

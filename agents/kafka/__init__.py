"""The transport beneath the agents, on confluent-kafka."""

"""Features, leaf statistics, the concept test, query choice and learners. Nothing of Kafka."""

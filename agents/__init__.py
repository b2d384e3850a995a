"""The Faust agents and the Kafka transport beneath them."""

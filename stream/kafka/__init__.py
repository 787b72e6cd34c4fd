"""Get messages into and out of Kafka, and reject those that are not readings."""

"""Judge the readings that arrive in Kafka, and publish the results."""

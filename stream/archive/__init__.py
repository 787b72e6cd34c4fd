"""Copy the worker's results from Kafka to PostgreSQL."""

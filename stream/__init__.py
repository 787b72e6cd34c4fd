"""The services that move readings between Kafka, Redis and PostgreSQL."""

"""Fetch readings from monitors, and keep them until Kafka has them."""

"""Put a state into words. Every figure is a real reading, or comes from those that it names."""

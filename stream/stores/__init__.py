"""Read and write what Redis and PostgreSQL hold."""
